"""Delimited text as people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pdseg.data_scripts.grid import Floats
from pdseg.data_scripts.reading import UnreadableError

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "-", "–", "—", "?", "\\n"}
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
        columns = []
        for key in keys:
            texts = self.texts(key)
            try:
                columns.append(np.array(texts, float))
            except ValueError:
                cells = zip(texts, self.lines, strict=True)
                columns.append(np.array([self._number(text, line, key) for text, line in cells]))
        return np.stack(columns, axis=1)

    def _number(self, text: str, line: int, key: str) -> float:
        if is_blank(text):
            return np.nan
        plain = re.sub(r"[\s'’]", "", text).replace("−", "-")
        if self.delimiter == "," and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", plain):
            raise UnreadableError(
                self.path,
                f"line {line}: the comma in {text!r} could mark decimals or thousands; "
                "write the number without it",
            )
        if plain.count(",") == 1 and plain.rfind(",") > plain.rfind("."):
            plain = plain.replace(".", "").replace(",", ".")
        try:
            return float(plain.replace(",", ""))
        except ValueError:
            raise UnreadableError(
                self.path, f"line {line}: {key} is {text!r}, not a number"
            ) from None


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
    return table


def _rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [_text(cell.strip()) for cell in cells]


def _text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell
