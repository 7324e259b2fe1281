"""`abduce predict`: apply a saved formula to new rows."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from abduce.cli import options

if TYPE_CHECKING:
    import pandas as pd

    from abduce.equations.result import Result


def predict(
    run: options.Run,
    file: options.Table,
    index: options.Index = None,
    interval: Annotated[
        float | None, Option("--interval", metavar="P", help="Add the bounds of a prediction interval, such as 0.95.")
    ] = None,
    group: Annotated[
        str | None, Option("--group", metavar="COLUMN", help="Each row's group, if not the column of the fit.")
    ] = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Print a saved formula's value for each row of a table, as CSV."""
    import numpy as np

    from abduce.equations.export import row_of
    from abduce.equations.expression.tree import columns_of
    from abduce.equations.storage import load_run, plain
    from abduce.equations.table import read_table

    stored = load_run(run)
    frame = read_table(file, encoding, decimal=decimal, sheet=sheet)
    formulas = [row_of(result, index) for result in stored.results]
    needed = {stored.results[0].names[column] for formula in formulas for column in columns_of(formula.expr)}
    group = group or stored.results[0].group_column
    if stored.derivatives and needed - set(frame.columns):
        from abduce.equations.derivative import add_derivatives, name_of

        specs = [spec for spec in stored.derivatives if name_of(frame, spec) in needed - set(frame.columns)]
        extended = add_derivatives(frame, specs, group)
        frame, frame.attrs = extended.reindex(frame.index), extended.attrs
    for note in frame.attrs["notes"]:
        print(note, file=sys.stderr)
    columns: dict[str, Any] = {}
    for result, formula in zip(stored.results, formulas, strict=True):
        X = _rows(frame, result.names, columns_of(formula.expr))
        places = _places(frame, result, group) if formula.variation else None
        values = [
            formula.predict(X, places),
            *(() if interval is None else result.interval(X, formula, interval, places)),
        ]
        # Some functions give a number even for a missing argument.
        is_complete = ~np.isnan(X).any(axis=1)
        for suffix, column in zip(("", " low", " high"), values, strict=False):
            columns[result.target + suffix] = np.where(is_complete, column, np.nan)
    if as_json:
        print(json.dumps(plain(columns)))
    else:
        _print_csv(columns)


def _rows(frame: "pd.DataFrame", names: list[str], used: set[int]) -> Any:
    """Only the columns that the formula uses must be there."""
    import numpy as np

    from abduce.equations.table import numbers_in

    X = np.zeros((len(frame), len(names)), order="F")
    for column in sorted(used):
        X[:, column] = numbers_in(frame, names[column])
    return X


def _places(frame: "pd.DataFrame", result: "Result", group: str | None) -> Any:
    from abduce.equations.table import labels_in
    from abduce.errors import InputError

    if group is None:
        raise InputError("the formula's constants differ by group; name the column of groups with --group")
    return result.places_of(labels_in(frame, group))


def _print_csv(columns: dict[str, Any]) -> None:
    import csv

    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    writer = csv.writer(sys.stdout, lineterminator="\n")
    # A spreadsheet would compute a name that starts like a formula.
    writer.writerow("'" * name.startswith(("=", "+", "-", "@", "\t", "\r")) + name for name in columns)
    write_csv(pa.table(columns), body := pa.BufferOutputStream(), WriteOptions(include_header=False))
    sys.stdout.write(body.getvalue().to_pybytes().decode())
