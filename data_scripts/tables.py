"""Delimited text as people and spreadsheets save it."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pdseg.data_scripts.grid import Floats
from pdseg.data_scripts.reading import UnreadableError

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "–", "—", "?", "\\n"}
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_MAY_GROUP = re.compile(r"(?<!\d)\d{1,3}[.,]\d{3}(?!\d)")
_TOTALS = {"total", "totals", "sum", "grandtotal"}
_HEADER_LINES = 50

_T = TypeVar("_T")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA) else value
    )


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


def picked(column: Sequence[_T], rows: Sequence[int]) -> list[_T]:
    return [column[row] for row in rows]


def key_of(name: str) -> str:
    """A column's name without its case, punctuation and unit.

    >>> key_of(" X (px)"), key_of("Class_Name"), key_of("axis-0")
    ('x', 'classname', 'axis0')
    """
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name).casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    delimiter: str
    names: list[str]
    lines: list[int]
    """Where each row is in the file, from 1."""
    columns: list[list[str]]

    @cached_property
    def keys(self) -> list[str]:
        return [key_of(name) for name in self.names]

    def has(self, *keys: str) -> bool:
        return all(key in self.keys for key in keys)

    def select(self, rows: list[int]) -> "Table":
        columns = [picked(column, rows) for column in self.columns]
        return replace(self, lines=picked(self.lines, rows), columns=columns)

    def texts(self, key: str) -> list[str]:
        if self.keys.count(key) > 1:
            raise UnreadableError(self.path, f"has more than one column {key!r}")
        return self.columns[self.keys.index(key)]

    def numbers(self, *keys: str) -> Floats:
        """(rows, keys), with NaN for an empty cell."""
        columns = [self.texts(key) for key in keys]
        joined = "\n".join(itertools.chain(*columns))
        if (self.delimiter != ";" and "," not in joined) or not _MAY_GROUP.search(joined):
            with suppress(ValueError):
                plain = [*map(float, joined.replace(",", ".").split("\n"))]
                return np.reshape(plain, (len(keys), len(self.lines))).T
        cells = [[_plain(text) for text in column] for column in columns]
        # In 1,234 and 1.234 the mark may group thousands. The other numbers tell if it does.
        marks = {
            mark[1]
            for text in itertools.chain(*cells)
            if not _GROUPED.fullmatch(text) and (mark := re.search(r"([.,])\d+$", text))
            if text.count(mark[1]) == 1
        }
        if not marks and self.delimiter == ";":
            mixed = any(any(map(str.isdigit, each)) and "." in "".join(each) for each in cells)
            marks = {".", ","} if mixed else marks  # such as 950 above 1.200
        numbers = [
            [self._number(*cell, key, marks) for cell in zip(column, self.lines, strict=True)]
            for key, column in zip(keys, cells, strict=True)
        ]
        return np.array(numbers).T

    def _number(self, text: str, line: int, key: str, decimal_marks: set[str]) -> float:
        if is_blank(text):
            return np.nan
        digits = text
        if grouped := _GROUPED.fullmatch(text):
            if len(decimal_marks) > 1 or (not decimal_marks and grouped[1] == self.delimiter):
                raise UnreadableError(
                    self.path,
                    f"line {line}: {text!r} could have decimals or thousands; "
                    "write all numbers as 1234.5",
                )
            if decimal_marks - {grouped[1]}:
                digits = text.replace(grouped[1], "")
        elif re.fullmatch(r"-?\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+|\1\d{3})", text):
            digits = text.replace(re.findall(r"[.,]", text)[0], "")
        try:
            return float(digits.replace(",", "."))
        except ValueError:
            cause = f"line {line}: {key} is {self.texts(key)[self.lines.index(line)]!r}"
            raise UnreadableError(self.path, f"{cause}, not a number") from None


def _plain(number: str) -> str:
    return re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", number)).replace("−", "-")


def read_table(path: Path, text: str, wanted: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line whose keys are `wanted`, with that line's delimiter."""
    lines = io.StringIO(text, newline=None).readlines()
    for start, delimiter in itertools.product(range(min(len(lines), _HEADER_LINES)), ",;\t| "):
        if wanted([key_of(name) for name in next(_reader([lines[start]], delimiter))]):
            break
    else:
        return None
    lines[start] = lines[start].removeprefix("# ")  # as NumPy writes a header
    reader = _reader(lines[start:], delimiter)
    names = [_text(name.strip()) for name in next(reader)]
    width, numbers, cells = len(names), [], []
    for row in reader:
        if len(row) != width:
            if "".join(row[width:]).strip():
                count = f"has {len(row)} cells, and the header {width}"
                raise UnreadableError(path, f"line {start + reader.line_num} {count}")
            row = (row + [""] * width)[:width]
        numbers.append(start + reader.line_num)
        cells += row
    cells = [*map(str.strip, cells)]
    if "'" in text:
        cells = [*map(_text, cells)]

    def is_data(row: list[str]) -> bool:
        """An empty row, a comment and the header again are not."""
        return row != names and (any(row[1:]) or row[0][:1] not in ("", "#"))

    table = Table(path, delimiter, names, numbers, [cells[at::width] for at in range(width)])
    kept = [
        at
        for at, first in enumerate(table.columns[0])
        if (first[:1] not in ("", "#") and first != names[0])
        or is_data(cells[at * width : (at + 1) * width])
    ]
    if kept and key_of(table.columns[0][kept[-1]]) in _TOTALS:
        kept.pop()
    return table if len(kept) == len(numbers) else table.select(kept)


def _reader(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.strip() + "\n" for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell
