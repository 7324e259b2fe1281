"""Text tables: CSV, TSV and columns separated by spaces."""

import codecs
import csv
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from abduce.equations.limits import MAX_ROWS, check_size
from abduce.equations.table.cells import Cells, is_number, is_word
from abduce.equations.table.header import HEAD_ROWS, Grid, Header, Row, find_header
from abduce.equations.table.wording import count, on_lines
from abduce.errors import InputError

# In order of preference: where both split the rows evenly, the comma is a decimal mark.
SEPARATORS = "\t;|,"
# A rule, as below the header in Markdown, counts as a comment. A spreadsheet's error, such as #N/A, does not.
_COMMENT = r"^\s*(#|```|[-=+|:,;\s]*(---|===)[-=+|:,;\s]*$)"
_SPREADSHEET_ERROR = r"^\s*#(N/A|[A-Z/0]+[!?])"


def read_delimited(data: bytes, source: str, encoding: str) -> Grid:
    lines = _lines(_as_utf8(data, source, encoding), source)
    blank = _mask(pc.utf8_is_space(lines))
    comment = _comments(lines)
    kept = np.flatnonzero(~blank & ~comment)
    if not len(kept):
        raise InputError(f"{source} has no rows" + "; lines that start with # are comments" * bool(comment.any()))
    head = [lines[int(position)].as_py() for position in kept[:HEAD_ROWS]]
    separator = _separator(head)
    rows = _rows(head, kept + 1, separator, source)
    check_size(source, 0, len(rows[-1].cells))
    header = find_header(rows, source)
    if header.names and len(header.names) == 1 < len(header.names[0].split()) == len(head[-1].split()):
        # The separator is not in the header, so the rows' commas are decimal marks, or their tabs mere spacing.
        separator = " "
        header = find_header(_rows(head, kept + 1, separator, source), source)
    if header.names is None:
        header = _commented_header(lines, np.flatnonzero(comment[: kept[0]]), header, separator)
    elif len(header.names) != header.width:
        text = lines[header.last_line - 1].as_py()
        if separator in " \t" and len(header.names) == header.width - 1 and _has_row_names(text, head[-1]):
            header = header._replace(names=["", *header.names])
        elif separator == " ":
            header = header._replace(names=_spaced_names(text, header.width) or header.names)
    body = kept[kept >= header.last_line]
    check_size(source, len(body), header.width)
    if not len(body):
        raise InputError(f"{source} has column names but no rows")
    names = _fitted(header, separator, source)
    unbroken = body[-1] - body[0] + 1 == len(body)
    lines = lines[body[0] : body[-1] + 1] if unbroken else lines.take(body)
    columns, numbers = _parse(lines, body + 1, separator, header.width, source)
    notes = header.notes
    if len(inner := np.flatnonzero(comment[body[0] : body[-1] + 2]) + body[0] + 1):
        notes = [*notes, f"Skipped {count(len(inner), 'comment')} ({on_lines(inner)})."]
    return Grid(names, columns, numbers, notes, separator)


def _as_utf8(data: bytes, source: str, encoding: str) -> bytes:
    advice = "if it is a text table, give its encoding with --encoding, such as cp1252 or utf-16"
    try:
        data = data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a known text encoding") from None
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text; {advice}") from None
    if b"\0" in data[:4]:
        raise InputError(f"{source} is not {encoding} text; {advice}")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _lines(data: bytes, source: str) -> pa.Array:
    """The lines with their ends, sharing the memory of `data`."""
    ends = np.frombuffer(data, np.uint8) == ord("\n")
    # Refuse before any memory goes on each line. Near the limit, the count that leaves out titles decides.
    if (filled := int(np.count_nonzero(ends[1:] > ends[:-1]))) > MAX_ROWS + HEAD_ROWS:
        check_size(source, filled - 1, 1)
    offsets = np.concatenate([[0], np.flatnonzero(ends) + 1]).astype(np.int64)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def _comments(lines: pa.Array) -> np.ndarray:
    comment = _mask(pc.match_substring_regex(lines, _COMMENT))
    comment[comment] = ~_mask(pc.match_substring_regex(lines.filter(comment), _SPREADSHEET_ERROR))
    return comment


def _separator(head: list[str], candidates: str = SEPARATORS) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(candidates)
    # The last rows; then those clear of any title; then one, in case they are uneven. Uneven tabs are only spacing.
    lower = head[len(head) // 2 :][-10:]
    samples = ((head[-10:], candidates), (lower, candidates), ([lower[(len(lower) - 1) // 2]], candidates.strip()))
    for sample, allowed in samples:
        with suppress(csv.Error):
            found = sniffer.sniff("".join(sample)[:30_000], allowed).delimiter
            if any(is_number(cell.strip()) for cells in _split(lower, found) for cell in cells):
                return found
            # It may be punctuation in a column of remarks.
            other = _separator(head, candidates.replace(found, ""))
            return found if other == " " else other
    return " "


def _split(texts: list[str], separator: str) -> Any:
    if separator == " ":
        texts = [" ".join(text.split()) + "\n" for text in texts]
    return csv.reader(texts, delimiter=separator, skipinitialspace=True)


def _rows(head: list[str], numbers: np.ndarray, separator: str, source: str) -> list[Row]:
    reader = _split(head, separator)
    try:
        return [Row(int(numbers[reader.line_num - 1]), [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{source}, line {numbers[reader.line_num - 1]}: not a row of a table ({error})") from None


def _has_row_names(header: str, row: str) -> bool:
    """R's write.table quotes the names of the columns and the rows, and puts no name above the latter."""
    return header.startswith('"') and row.startswith('"') and not row.endswith("\t\n")


def _spaced_names(text: str, width: int) -> list[str] | None:
    """Names that hold spaces, in a table separated by spaces: `r [km] T [K]`, or `flow rate   RH %`."""
    text = text.strip()
    readings = ([text], re.split(r"\s{2,}|\t", text), re.findall(r"\S+(?: [\[(][^\])]*[\])])?", text))
    return next((names for names in readings if len(names) == width), None)


def _commented_header(lines: pa.Array, above: np.ndarray, header: Header, separator: str) -> Header:
    """NumPy and gnuplot put the names in a comment."""
    for position in above[::-1][:3]:
        text = lines[int(position)].as_py().strip().removeprefix("#")[:100_000]
        names = [name.strip() for name in next(_split([text], separator), [])]
        if len(names) == header.width + 1 and not names[0]:
            names = names[1:]
        elif len(names) != header.width and separator == " ":
            names = _spaced_names(text, header.width) or names
        elif len(names) != header.width:
            names = text.split()
        if len(names) == header.width and any(name.strip("-=") and is_word(name) for name in names):
            note = f"The column names come from the comment on line {position + 1}."
            return Header(names, int(position) + 1, header.width, [note])
    return header


def _fitted(header: Header, separator: str, source: str) -> list[str] | None:
    """One name for each column, allowing for a separator at the end of the header alone, or of the rows alone."""
    if header.names is None:
        return None
    names = header.names + [""] * (separator != " " and len(header.names) == header.width - 1)
    if len(names) < header.width or any(names[header.width :]):
        advice = {" ": "; put a name that holds spaces in double quotes", ",": "; is a comma also the decimal mark?"}
        raise InputError(
            f"{source}: line {header.last_line} has {count(len(header.names), 'column name')} and the rows have "
            f"{count(header.width, 'value')}{advice.get(separator, '')}"
        )
    return names[: header.width]


def _parse(
    lines: pa.Array, numbers: np.ndarray, separator: str, width: int, source: str
) -> tuple[list[Cells], np.ndarray]:
    """The columns, and the line on which each row starts."""
    if separator == " ":
        words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
        space, end, nothing = (pa.scalar(text, lines.type) for text in (" ", "\n", ""))
        lines = pc.binary_join_element_wise(pc.binary_join(words, space), end, nothing)
    elif separator == "," and pc.any(pc.match_substring(lines[:HEAD_ROWS], ', "')).as_py():
        lines = pc.replace_substring_regex(lines, ', +"([^",])', r',"\1')
    offsets = np.frombuffer(lines.buffers()[1], np.int64)[lines.offset :]
    uneven = []

    def stop(row: arrow_csv.InvalidRow) -> str:
        uneven.append(row)
        return "error"

    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(lines.buffers()[2][offsets[0] : offsets[len(lines)]]),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=stop),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not uneven:
            raise InputError(f"{source} has a row that does not end; is a quotation mark left open?") from None
        row = uneven[0]
        start, broken, _ = row.text.rstrip("\n").partition("\n")
        line = numbers[max(pc.index(lines, start + "\n", start=row.number - 1).as_py(), row.number - 1)]
        cause = "a quotation mark is left open" if broken else f"{count(row.actual_columns, 'value')}, not {width}"
        raise InputError(f"{source}, line {line}: {cause}, in {start[:60]!r}") from None
    if len(table) < len(lines):
        numbers = _first_lines(table.columns, numbers, separator, source)
    return table.columns, numbers


def _first_lines(columns: list[Cells], numbers: np.ndarray, separator: str, source: str) -> np.ndarray:
    """Where each row starts, when quoted cells span lines. A cell that holds whole rows comes from a stray quote."""
    heights = 1 + np.sum([pc.count_substring(cells, "\n").to_numpy() for cells in columns], axis=0)
    numbers = numbers[np.cumsum(heights) - heights]
    whole_row = f"\n([^\n]*[0-9][^\n]*[{separator}]([^\n]*[{separator}]){{{max(len(columns) - 2, 0)}}}|$)"
    for cells in columns:
        if (position := pc.index(pc.match_substring_regex(cells, whole_row), True).as_py()) >= 0:
            raise InputError(f"{source}, line {numbers[position]}: a quotation mark is left open")
    return numbers
