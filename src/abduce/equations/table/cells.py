"""From cells of text to numbers, with a decimal point or a decimal comma."""

import re
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.ChunkedArray

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none", "-", "--", "–", "—", "?", ".")
_SPACES = "[ '’\u00a0\u2009\u202f]"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}][0-9]{{3}})+|(?:{_SPACES}[0-9]{{3}})+)"
    return f"[-+−]?(?:(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[ed][-+−]?[0-9]+)?|inf|infinity)"


_WRITTEN_WITH = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
NUMBER = "|".join(_WRITTEN_WITH.values())
# Meant as a number, though it cannot be read as one: $5, <0.1, (12), 12-, 5%, 3 kg.
NEARLY_NUMBER = f"[-$€£¥<>~≈(]* ?(?:{NUMBER})(?:[-)%*]|°.?| [^0-9 ]{{1,8}})?"
# More than a number: 2.1 ± 0.1, 2.1(3), 2.1×10^-3.
EXTENDED_NUMBER = f"(?:{NUMBER}) ?(?:±|[+]/?-|[(][0-9.]+[)]|[×x*] ?10).*"
_NUMBER = re.compile(NUMBER, re.IGNORECASE)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def matching(cells: Cells, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def without_missing(cells: Cells) -> Cells:
    """Trimmed cells, null where a value is marked as missing."""
    cells = pc.utf8_trim_whitespace(cells)
    return _nulled(cells, pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)))


def convert(columns: list[Cells], decimal: str | None, separator: str | None) -> tuple[list[Cells], list[str | None]]:
    """Each column as floats, or as text if a cell is no number or is ambiguous; and the decimal mark assumed in it.

    1,234 and 1.234 each have two readings. Other cells of the column decide, then those of the table. The mark is
    given only for a column whose reading depended on it and was not the plain one.
    """
    plain = [_floats(cells) for cells in columns]
    tidied = [cells if floats else without_missing(cells) for cells, floats in zip(columns, plain, strict=True)]
    plain = [floats or _floats(cells) for cells, floats in zip(tidied, plain, strict=True)]
    # None stands for a column of plain numbers, which is not examined unless the table may have a decimal comma.
    marks = [None if floats else _possible_marks(cells) for cells, floats in zip(tidied, plain, strict=True)]
    if decimal == "," or separator == ";" or any(marks):
        marks = [_possible_marks(cells) if own is None else own for cells, own in zip(tidied, marks, strict=True)]
    certain = {own for own in marks if own in (".", ",")}
    converted, assumed = [], []
    for original, cells, floats, own in zip(columns, tidied, plain, marks, strict=True):
        mark = "." if own is None else _decide(cells, own, certain, decimal, separator)
        if mark is None:
            text = pc.utf8_trim_whitespace(original)
            converted.append(_nulled(text, pc.equal(text, "")))
        else:
            converted.append(floats if floats and mark == "." else _rewritten(cells, mark))
        assumed.append(mark if mark and own and _holds(cells, "," if mark == "." else "[.,]") else None)
    return converted, assumed


def _decide(cells: Cells, possible: str, certain: set[str], decimal: str | None, separator: str | None) -> str | None:
    if len(possible) < 2:
        return possible or None
    if decimal:
        return decimal
    if not certain and separator == ";" and _holds(cells, "^-?[0-9]{3}$") and _holds(cells, "[.,]"):
        return None  # 950 beside 1.250
    if not _holds(cells, ","):
        return None if "," in certain and _holds(cells, "[.]") else "."
    if certain == {","} or (not certain and separator == ";"):
        return ","
    return "." if certain == {"."} and separator != ";" else None


def _possible_marks(cells: Cells) -> str:
    """The decimal marks under which every cell is a number."""
    return "".join(
        mark
        for mark, pattern in _WRITTEN_WITH.items()
        if all(matching(part, pattern).sum() == len(part) - part.null_count for part in (cells[:100], cells))
    )


def _rewritten(cells: Cells, mark: str) -> Cells:
    cells = pc.replace_substring(cells, "," if mark == "." else ".", "")
    cells = pc.replace_substring(cells, mark, ".")
    if floats := _floats(cells):
        return floats
    for pattern, replacement in ((_SPACES, ""), ("−", "-"), ("[dD]", "e")):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells.cast(pa.float64())


def _floats(cells: Cells) -> Cells | None:
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())  # Failing is slow, so fail on a few cells.
        return cells.cast(pa.float64())
    return None


def _holds(cells: Cells, pattern: str) -> bool:
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:100], cells))


def _nulled(cells: Cells, where: Cells) -> Cells:
    return pc.if_else(where, pa.scalar(None, cells.type), cells)
