"""Delimited text as people and spreadsheets save it."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pdseg.data_scripts.grid import Floats
from pdseg.data_scripts.reading import UnreadableError

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "–", "—", "?", "\\n"}
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_TOTALS = {"total", "totals", "sum", "grandtotal"}
_HEADER_LINES = 50


def as_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA) else value


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANKS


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
    rows: list[list[str]]

    @cached_property
    def keys(self) -> list[str]:
        return [key_of(name) for name in self.names]

    def has(self, *keys: str) -> bool:
        return all(key in self.keys for key in keys)

    def select(self, rows: list[int]) -> "Table":
        lines, kept = [self.lines[row] for row in rows], [self.rows[row] for row in rows]
        return Table(self.path, self.delimiter, self.names, lines, kept)

    def texts(self, key: str) -> list[str]:
        if self.keys.count(key) > 1:
            raise UnreadableError(self.path, f"has more than one column {key!r}")
        column = self.keys.index(key)
        return [row[column] for row in self.rows]

    def numbers(self, *keys: str) -> Floats:
        """(rows, keys), with NaN for an empty cell."""
        columns = [self.texts(key) for key in keys]
        with suppress(ValueError):
            if self.delimiter != ";":
                return np.array(columns, float).T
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
        if wanted([key_of(name) for name in next(_rows(lines[start:][:1], delimiter))[1]]):
            break
    else:
        return None
    if lines[start].startswith("# "):  # as NumPy writes a header
        lines[start] = lines[start][2:]
    (_, names), *body = _rows(lines[start:], delimiter)
    table = Table(path, delimiter, names, [], [])
    for line, cells in body:
        if not any(cells) or cells == names or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(names) :]):
            raise UnreadableError(
                path, f"line {start + line} has {len(cells)} cells, and the header {len(names)}"
            )
        table.lines.append(start + line)
        table.rows.append((cells + [""] * len(names))[: len(names)])
    if table.rows and key_of(table.rows[-1][0]) in _TOTALS:
        return table.select(list(range(len(table.rows) - 1)))
    return table


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [_text(cell.strip()) for cell in cells]


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell
