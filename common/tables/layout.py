"""Finds a table in a user's file: its separator, and the titles, header and units above its data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from ..errors import InputError
from .cells import BLANKS, is_value, plain_text
from .table import Column, Row, TextTable, is_comment, names_any, place_of, split_rows

_SEPARATORS = ";\t|,"
_CONTENT = re.compile(rf'[^{_SEPARATORS} \r\n"]')
_TOP_ROWS, _TOP_CHARACTERS = 100, 100_000
_MOST_UNIT_ROWS = 2
_BAD_NUMBER = re.compile(r"(?i)nan|-?inf(inity)?|n/?a|null|none|#.*[!?a]|\W*\d\S*|-")


def named_table(text: str, path: Path, columns: Sequence[Column], *, spaces: bool = True) -> TextTable:
    """The table whose header is the row that names the most of `columns`. On a tie, the widest row wins.

    With `spaces`, a space may be the separator too.
    """
    separators = _SEPARATORS + (" " if spaces and _separator_of_data(text) == " " else "")
    # Spaces are in many names, and commas in many numbers, so those two lose a tie.
    tops = {separator: _top(text, separator, path) for separator in separators}

    def score(candidate: tuple[str, int]) -> tuple[int, bool, int, int]:
        separator, number = candidate
        cells = tops[separator][number][1]
        named = sum(names_any(cells, column) for column in columns)
        return named, separator != " ", sum(map(bool, cells)), len(cells)

    separator, number = max(((mark, n) for mark, top in tops.items() for n in range(len(top))), key=score)
    (_, names), *below = tops[separator][number:]
    names = [plain_text(name) for name in names]
    for column in columns:
        place_of(names, column, path)
    return _with_row_names(TextTable(path, text, separator, names, [""] * len(names), number + 1), below)


def numeric_table(text: str, path: Path, columns: Sequence[Column] = ()) -> TextTable:
    """A table of measurements. It needs no header, and may have a row of units under one."""
    if columns:
        table = named_table(text, path, columns)
        top = _top(text, table.separator, path)
        below = top[table.rows_above :][:_MOST_UNIT_ROWS]
        return _with_units(table, list(takewhile(_is_words, (cells for _, cells in below))))
    separator = _separator_of_data(text)
    top = _top(text, separator, path)
    first = _first_data_row(top, path)
    above = [_header_cells(cells, separator) for _, cells in top[:first]]
    above = [cells for cells in above if any(cell.strip("-= ") for cell in cells)]
    units = [above.pop()] if len(above) > 1 and _is_units(above[-1], above[-2]) else []
    names, data = above[-1] if above else [], top[first][1]
    if sum(map(bool, names)) == 1 < sum(map(bool, data)) and names[0]:
        names, units = [], []  # That row was a title.
    table = TextTable(path, text, separator, names, [""] * len(names), first)
    table = _with_row_names(table, top[first:]) if names else table
    if not _may_be_shifted(table, top[first:]):
        table = replace(table, names=table.names + [""] * (len(data) - len(table.names)))
    return _with_units(replace(table, rows_above=first - len(units)), units)


def _top(text: str, separator: str, path: Path) -> list[Row]:
    rows = list(islice(split_rows(text[:_TOP_CHARACTERS], separator, path), _TOP_ROWS + 1))
    if not _CONTENT.search(text) or not rows:
        raise InputError(f"{path}: the file is empty")
    # The last row may have been cut.
    return rows[:-1] if len(text) > _TOP_CHARACTERS and len(rows) > 1 else rows


def _separator_of_data(text: str) -> str:
    """The separator of most of the last lines. A comma may be a decimal mark, so the other marks come before it."""
    lines = re.sub(r'"[^"\r\n]*"', '""', text[-_TOP_CHARACTERS:]).splitlines()
    lines = [line.strip() for line in lines if re.search(r'[\d"]', line) and not line.startswith("#")][-20:]
    for mark in f"{_SEPARATORS} ":
        if 2 * sum(mark in line for line in lines) > len(lines):
            return mark
    return next((mark for mark in f"{_SEPARATORS} " if lines and mark in lines[-1]), ",")


def _values(cells: Sequence[str]) -> int:
    return 0 if is_comment(cells[0]) else sum(map(is_value, cells))


def _is_words(cells: Sequence[str]) -> bool:
    """Whether a row has only words, as a row of units has."""
    filled = [cell for cell in cells if cell.lower() not in BLANKS]
    return bool(filled) and not any(is_value(cell) or _BAD_NUMBER.fullmatch(cell) for cell in filled)


def _is_data(cells: Sequence[str]) -> bool:
    """A row whose first number is damaged is data too, so that it is not skipped as a title."""
    first = next(filter(None, cells))
    values = _values(cells)
    return values > 1 or (values == 1 and (is_value(first) or bool(_BAD_NUMBER.fullmatch(first))))


def _first_data_row(top: Sequence[Row], path: Path) -> int:
    rows = [cells for _, cells in top]
    data = [n for n, cells in enumerate(rows) if _is_data(cells)]
    data = data or [n for n, cells in enumerate(rows) if _values(cells)]
    if not data:
        raise InputError(
            f"{path}: no rows of numbers among its first {_TOP_ROWS}; check that this is the right file"
        )
    for n in data[1:]:
        # Titles may hold a date or a number, but fewer than the row under a header does.
        is_under_header = _is_words(rows[n - 1]) and sum(map(bool, rows[n - 1])) >= _values(rows[n])
        if is_under_header and all(_values(cells) < _values(rows[n]) for cells in rows[:n]):
            return n
    return data[0]


def _header_cells(cells: Sequence[str], separator: str) -> list[str]:
    """Removes a comment sign. Where spaces separate the cells, a unit in brackets belongs to the name before it."""
    names = [plain_text(cell) for cell in (cells[0].lstrip("#"), *cells[1:])]
    if separator != " ":
        return names
    joined: list[str] = []
    for name in filter(None, names):
        if joined and name[0] in "([" and joined[-1][-1] not in ")]":
            joined[-1] += f" {name}"
        else:
            joined.append(name)
    return joined


def _is_units(cells: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row is more likely the units of the header above it than a header under a title."""
    unit = re.compile(
        r"(?i)[(\[].*[)\]]|-|%|percent|utc|[mun]?s(ec(ond)?s?)?|min|h|db[a-z]*|\w*(/\w+|bps|bits?|bytes)"
    )
    filled = [cell for cell in cells if cell]
    is_as_wide = sum(map(bool, above)) >= len(filled)
    units = sum(bool(unit.fullmatch(cell)) for cell in filled)
    return is_as_wide and (units == len(filled) or (units > 1 and 2 * units >= len(filled)))


def _with_units(table: TextTable, rows: Sequence[Sequence[str]]) -> TextTable:
    units = [plain_text(cell).strip("[]()-") for cell in rows[0]] if rows else []
    if table.has_row_names and len(units) < len(table.names):
        units.insert(0, "")
    width = len(table.names)
    return replace(table, units=(units + [""] * width)[:width], rows_above=table.rows_above + len(rows))


def _with_row_names(table: TextTable, data: Sequence[Row]) -> TextTable:
    """R starts each row with its name in quotes, and writes no header for that column."""
    if not data or any(len(cells) != len(table.names) + 1 for _, cells in data):
        return table
    lines = re.split(r"\r\n|\r|\n", table.text[:_TOP_CHARACTERS])
    firsts = [cells[0] for _, cells in data]
    if not lines[data[0][0] - 1].startswith('"') or len(set(firsts)) < len(firsts):
        return table
    is_numbered = all(first.isdecimal() for first in firsts)
    if any(cells[-1] for _, cells in data):
        may_be_decimals = table.separator == "," and all(cells[-1].isdecimal() for _, cells in data)
        has_names = is_numbered or not may_be_decimals
    else:
        # The rows may only end with a separator. But R quotes its row numbers, and no other number.
        has_names = is_numbered and not re.search(
            r'"[\d.,+-]*\d"', lines[data[0][0] - 1][len(firsts[0]) + 2 :]
        )
    if not has_names:
        return table
    return replace(table, names=["", *table.names], units=["", *table.units], has_row_names=True)


def counts_rows(rows: Sequence[Row]) -> bool:
    """Whether the first cells are 1, 2, 3 and so on."""
    return all(cells[0] == str(number) for number, (_, cells) in enumerate(rows, start=1))


def _may_be_shifted(table: TextTable, data: Sequence[Row]) -> bool:
    """Whether cells beyond the header may come from row names or decimal commas, and not from further columns."""
    cells = data[0][1]
    if not table.names or not any(extra := cells[len(table.names) :]):
        return False
    has_point = any("." in cell for _, row in data for cell in row[1:])
    may_be_decimals = table.separator == "," and extra[0].isdecimal() and not has_point
    return may_be_decimals or (len(extra) == 1 and counts_rows(data))
