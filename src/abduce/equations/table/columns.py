"""Which columns and rows of a table are used."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa

from abduce.equations.table.cells import EXTENDED_NUMBER, NEARLY_NUMBER, NUMBER, matching, without_missing
from abduce.equations.table.reading import clean_name
from abduce.equations.table.wording import count, listing, on_lines
from abduce.errors import InputError


@dataclass
class Columns:
    """The rows with every value finite. `y.name` is the target, and `notes` are sentences for the user."""

    X: pd.DataFrame
    y: pd.Series
    extras: dict[str, np.ndarray]
    groups: np.ndarray | None
    lines: np.ndarray
    notes: list[str]


def choose_columns(
    frame: pd.DataFrame,
    target: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    extras: Sequence[str] = (),
    group: str | None = None,
    other_targets: Sequence[str] = (),
) -> Columns:
    """Split a frame from `read_table` for a fit.

    An item of `features` or `ignore` may be several names joined by commas. `extras` are numeric columns that are no
    features, such as error bars; the result holds them under the names given, and `other_targets` too. `group`
    may be text.
    """
    source = _source(frame)
    notes = list(frame.attrs.get("notes", []))
    chosen, ignored = _expand(frame, features or ()), _expand(frame, ignore or ())
    target = None if target is None else find_column(frame, target)
    group = None if group is None else find_column(frame, group)
    extra_names = {name: find_column(frame, name) for name in (*extras, *other_targets)}
    roles: dict[str, Sequence[str | None]] = {"the target": [target, *map(extra_names.get, other_targets)]}
    roles |= {"a feature": chosen, "ignored": ignored, "the group": [group]}
    taken = _one_role_each(roles | {"error bars": [extra_names[name] for name in extras]})

    free = [name for name in frame.columns if name not in taken]
    if target is None:
        target = next((name for name in reversed(free) if _is_numeric(frame[name])), None)
        if target is None:
            raise InputError(f"{source} has no column of numbers left to be the target; it has {_columns(frame)}")
        free.remove(target)
        which = "the last column" if target == frame.columns[-1] else "the last free column of numbers"
        notes.append(f"The target is {target!r}, {which}; --target chooses another.")
    y = numbers_in(frame, target)
    if not chosen:
        chosen = [name for name in free if _is_numeric(frame[name])]
        unused = [name for name in free if name not in chosen]
        for kind, empty in (("text", False), ("empty", True)):
            if names := [name for name in unused if frame[name].isna().all() == empty]:
                notes.append(f"Left out the {kind} column{'s' * (len(names) > 1)} {listing(names)}.")
        for name in unused:
            if (is_extended := matching(_cells(frame[name].iloc[:100]), EXTENDED_NUMBER)).mean() > 0.5:
                notes.append(
                    f"{name!r} counts as text because of cells such as {frame[name].iloc[is_extended.argmax()]!r:.40}; "
                    "write one plain number in each, and any error bars in a column of their own for --sigma."
                )
    if not chosen:
        raise InputError(f"{source} has no column of numbers to explain {target!r} with; it has {_columns(frame)}")

    values = {name: numbers_in(frame, name) for name in (*chosen, *extra_names.values())} | {target: y}
    labels = None if group is None else labels_in(frame, group)
    keep = _complete_rows(frame, values, group, notes)
    return Columns(
        pd.DataFrame({name: values[name][keep] for name in chosen}),
        pd.Series(y[keep], name=target),
        {given: values[name][keep] for given, name in extra_names.items()},
        None if labels is None else labels[keep],
        frame.index.to_numpy()[keep],
        notes,
    )


def find_column(frame: pd.DataFrame, name: str) -> str:
    for spelling in (name, clean_name(name)):
        if spelling in frame.columns:
            return spelling
    known = {str(column).casefold(): column for column in frame.columns}
    wanted = name.casefold()
    close = get_close_matches(wanted, known, 1) or [key for key in known if key.startswith(f"{wanted} ")]
    hint = f"did you mean {known[close[0]]!r}?" if close else f"it has {_columns(frame)}"
    raise InputError(f"{_source(frame)} has no column {name!r}; {hint}")


def numbers_in(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column as floats, NaN where missing, or an error that names the first cell at fault."""
    column = frame[find_column(frame, name)]
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    cells = _cells(column)
    stray = cells.is_valid().to_numpy() & ~matching(cells, NUMBER)
    if stray.any():
        row, fault = stray.argmax(), "is not a number; correct it, or leave the cell empty"
        if not _is_numeric(column):
            fault = "is not a number; this is a column of text"
    elif (either := matching(cells, "[-+−]?[0-9]+([.,][0-9]{3})?")).sum() == len(cells) - cells.null_count:
        row = (either & matching(cells, ".*[.,].*")).argmax()
        fault = "could hold a decimal mark or a thousands separator; say which with --decimal ',' or --decimal '.'"
    else:
        commas, points = matching(cells, ".*,[^.]*"), matching(cells, ".*[.][^,]*")
        row = (commas if commas.sum() <= points.sum() else points).argmax()
        fault = "has another decimal mark than the rest of the column"
    cell = str(column.iloc[row])[:40]
    raise InputError(f"{_source(frame)}, line {frame.index[row]}, column {column.name!r}: {cell!r} {fault}")


def labels_in(frame: pd.DataFrame, name: str) -> np.ndarray:
    """A column of group labels as strings, None where missing. The number 1.0 is the label "1"."""
    codes, labels = pd.factorize(frame[find_column(frame, name)])
    texts = [str(label).removesuffix(".0") if isinstance(label, float) else str(label) for label in labels.tolist()]
    return np.array([*texts, None], object)[codes]


def _complete_rows(
    frame: pd.DataFrame, values: dict[str, np.ndarray], group: str | None, notes: list[str]
) -> np.ndarray:
    faults = {name: ~np.isfinite(column) for name, column in values.items()}
    if group is not None:
        faults[group] = frame[group].isna().to_numpy()
    dropped = np.logical_or.reduce(list(faults.values()))
    cause = ""
    if dropped.any():
        blank = frame.isna().all(axis=1).to_numpy()
        if len(lines := frame.index.to_numpy()[dropped & ~blank]):
            counts = {name: (fault & ~blank).sum() for name, fault in faults.items()}
            names = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
            kind = "missing or infinite" if any(np.isinf(column).any() for column in values.values()) else "missing"
            cause = f"{count(len(lines), 'row')} with a {kind} value in {listing(names, 4)}"
            notes.append(f"Left out {cause} ({on_lines(lines)}).")
    if (left := int((~dropped).sum())) < 2:
        after = f" after leaving out {cause}" if cause else ""
        raise InputError(f"{_source(frame)} has {'one row' if left else 'no rows'}{after}; a fit needs at least 2")
    return ~dropped


def _one_role_each(roles: dict[str, Sequence[str | None]]) -> dict[str, str]:
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if name is not None and taken.setdefault(name, role) != role:
                raise InputError(f"the column {name!r} cannot be both {taken[name]} and {role}")
    return taken


def _expand(frame: pd.DataFrame, items: Sequence[str]) -> list[str]:
    names: list[str] = []
    for item in [items] if isinstance(items, str) else items:
        names += [item] if clean_name(item) in frame.columns else filter(str.strip, item.split(","))
    return list(dict.fromkeys(find_column(frame, name) for name in names))


def _is_numeric(column: pd.Series) -> bool:
    """Whether a column is meant to hold numbers, even if some of its cells do not."""
    if pd.api.types.is_numeric_dtype(column):
        return bool(column.notna().any())
    cells = _cells(column)
    return bool(2 * matching(cells, NEARLY_NUMBER).sum() >= len(cells) - cells.null_count)


def _cells(column: pd.Series) -> pa.ChunkedArray:
    cells = pa.array(column.astype("string[pyarrow]"))
    return without_missing(cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells]))


def _source(frame: pd.DataFrame) -> str:
    return str(frame.attrs.get("source", "the table"))


def _columns(frame: pd.DataFrame) -> str:
    return listing(list(frame.columns)) or "no named columns"
