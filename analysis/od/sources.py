"""Reads the requested columns of a CSV, Parquet or log file, as text."""

import io
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...common.config.input_files import read_text
from ...common.errors import InputError
from ...common.gate_logs.logs import DEFAULT_PATTERN, LARGEST_FILE, log_lines, spell_groups
from ...common.tables.cells import plain_text
from ...common.tables.layout import named_table
from ...common.tables.table import TextTable, place_of, split_rows

Column = str | Sequence[str]
_MOST_ROWS = 50 * 10**6
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or an archive; save its table as CSV",
    (b"\x1f\x8b",): "compressed; unpack it first",
}


@dataclass(frozen=True)
class Rows:
    """The requested columns of a file, and any log lines that did not match the pattern."""

    lines: NDArray[np.int64]
    """Each row's line number in the file."""
    columns: list[Any]
    """Arrow dictionary arrays of trimmed text."""
    names: list[str]
    """The name of each column, as the file or the pattern has it."""
    unmatched: dict[int, str] = field(default_factory=dict)
    is_log: bool = False


def read_source(path: Path, columns: Sequence[Column], pattern: str | None) -> Rows:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    for magics, complaint in _OTHER_FORMATS.items():
        if magic.startswith(magics):
            raise InputError(f"{path}: this is {complaint}")
    try:
        if magic == b"PAR1":
            return _read_parquet(path, columns)
        if pattern or path.suffix.lower() == ".log":
            return _read_log(path, columns, pattern or DEFAULT_PATTERN)
        return _read_csv(path, columns)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: {str(error)[:300]}") from None


def _as_text(values: Any) -> Any:
    """Converts a column to a dictionary array of plain text. Each distinct value is converted only once."""
    coded = values.dictionary_encode(null_encoding="encode")
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    texts = coded.dictionary.cast(pa.string()).fill_null("")
    # Arrow treats a quote that follows a space as part of the cell.
    texts = pc.replace_substring_regex(texts, r'^ +"(.*)"\s*$', r"\1")
    texts = pc.utf8_trim_whitespace(texts)
    is_unusual = pc.or_(pc.invert(pc.ascii_is_printable(texts)), pc.match_substring(texts, "  "))
    plain = pa.array(map(plain_text, texts.filter(is_unusual).to_pylist()), pa.string())
    distinct = pc.replace_with_mask(texts, is_unusual, plain).dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(coded.indices), distinct.dictionary)


def _read_parquet(path: Path, columns: Sequence[Column]) -> Rows:
    file = pq.ParquetFile(path)
    if file.metadata.num_rows > _MOST_ROWS:
        raise InputError(f"{path}: more than {_MOST_ROWS:,} rows; split it by date")
    names = [file.schema_arrow.names[place_of(file.schema_arrow.names, column, path)] for column in columns]
    table, found = file.read(list(dict.fromkeys(names))), []
    for name in names:
        values = table[name]
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if pa.types.is_floating(values.type):
            values = _without_exponents(values, f"{path}: column {name!r}")
        found.append(_as_text(values))
    return Rows(np.arange(1, len(table) + 1), found, names)


def _without_exponents(floats: Any, where: str) -> Any:
    """Casts floats to integers or decimals, because Arrow would write a large float with an exponent."""
    floats = pc.if_else(pc.is_nan(floats), None, floats)
    if pc.any(pc.greater_equal(pc.abs(floats), 2.0 ** (24 if floats.type == pa.float32() else 53))).as_py():
        raise InputError(f"{where} holds floating-point numbers that have lost digits; export it as text")
    is_whole = pc.all(pc.equal(pc.floor(floats), floats)).as_py()
    return floats.cast(pa.int64() if is_whole else pa.decimal128(28, 9))


def _read_log(path: Path, columns: Sequence[Column], pattern: str) -> Rows:
    try:
        # Character classes match only ASCII, as in Java.
        search = re.compile(spell_groups(pattern, "(?P<"), re.ASCII)
    except re.error as error:
        raise InputError(f"--pattern: {error.msg}") from None
    groups = []
    for column in columns:
        spellings = [column] if isinstance(column, str) else column
        if not (known := [name for name in spellings if name in search.groupindex]):
            raise InputError(
                f"--pattern: it has no group {spellings[0]}; add one, like (?<{spellings[0]}>\\S+)"
            )
        groups.append(known[0])
    lines, unmatched = [], {}
    cells: list[list[str | None]] = [[] for _ in groups]
    for number, line in log_lines(path):
        if found := search.search(line):
            lines.append(number)
            for own, group in zip(cells, groups, strict=True):
                own.append(found[group])
        else:
            unmatched[number] = line
    texts = [_as_text(pa.array(own, pa.string())) for own in cells]
    return Rows(np.array(lines, np.int64), texts, groups, unmatched, is_log=True)


def _read_csv(path: Path, columns: Sequence[Column]) -> Rows:
    text = read_text(path, LARGEST_FILE)
    header = named_table(text, path, columns, spaces=False)
    header_line, start = _end_of_header(header)
    places = [header.place(column) for column in columns]
    body = pa.py_buffer(text.encode())[len(text[:start].encode()) :]
    names = [str(place) for place in range(len(header.names))]
    wanted = [names[place] for place in places]
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number + header_line] = row.text
        return "skip"

    if not body.size:
        raise InputError(f"{path}: there are no rows under the header")
    table = arrow_csv.read_csv(
        body,
        # With threads, Arrow would not know the numbers of ragged rows.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        arrow_csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=sorted({*wanted})
        ),
    )
    lines = np.arange(len(table) + len(ragged)) + header_line + 1
    found = [table[name] for name in wanted]
    if ragged:
        rows = [
            header.fit(next(split_rows(row, header.separator, path), (line, []))[1], line)
            for line, row in ragged.items()
        ]
        order = np.argsort(np.append(np.setdiff1d(lines, list(ragged)), list(ragged)))
        found = [
            pa.chunked_array([*even.chunks, pa.array([row[place] for row in rows])]).take(order)
            for even, place in zip(found, places, strict=True)
        ]
    has_quotes = text.find('"', start) >= 0
    if has_quotes and len(lines) < max(text.count(end, start, -2) for end in "\r\n") + 1:
        # Some cell spans lines, and Arrow would not notice if an unclosed quote had absorbed other rows.
        deque(header.rows(), maxlen=0)
    written = header.names
    return Rows(lines, [_as_text(column) for column in found], [written[at].strip() for at in places])


def _end_of_header(table: TextTable) -> tuple[int, int]:
    """The number of the header's last line, and the offset in the text at which the next line starts."""
    top = table.text[: 10**6]
    line, _ = next(islice(split_rows(top, table.separator, table.path), table.rows_above - 1, None))
    return line, sum(map(len, islice(io.StringIO(top, newline=""), line)))
