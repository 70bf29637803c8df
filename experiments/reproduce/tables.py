"""A study's scores and times, as rows of text."""

from collections.abc import Mapping, Sequence

from pdseg.experiments.reproduce.study import MISSING_ROWS, Study, data_label
from pdseg.experiments.sweeps.comparison import (
    ABSENT,
    MEASURES,
    Result,
    Value,
    count_text,
    keys_of,
    plus_minus,
    printable,
)

Table = list[list[str]]

WORST = "worst"
"""As a column: the lowest value of the first one."""

_POOLED = ("section", "dataset.item", "seed")
_TITLES = {"dataset": "data", MISSING_ROWS: "rows missing"}


def title_of(measure: str) -> str:
    """Such as "Dice at noise 0.3" for "dice/noise 0.3"."""
    name, _, group = measure.partition("/")
    title = MEASURES[name][0] if name in MEASURES else name
    return f"{title} at {group}" if group else title


def tables(study: Study, columns: Sequence[str]) -> dict[str, Table]:
    """By title: the rows that learn from scratch and, apart, those with pretrained features."""
    results = list(study.results.values())
    keys = [key for key in keys_of(results) if key not in _POOLED]
    header = [*(_TITLES.get(key, key) for key in keys), "runs", *map(title_of, columns)]
    found: dict[str, Table] = {}
    for title, pretrained in (("From scratch", False), ("With pretrained features", True)):
        rows: dict[tuple[Value, ...], list[Result]] = {}
        for run in results:
            if study.is_pretrained(run) == pretrained:
                rows.setdefault(_row(run.values, keys), []).append(run)
        if not pretrained:
            rows = {_row(values, keys): [] for values in study.excluded} | rows
        if rows:
            order = sorted(rows, key=lambda row: _place(study, keys, row))
            found[title] = [header] + [
                [*map(_shown, keys, row), *_cells(study, rows[row], columns)] for row in order
            ]
    return found


def _row(values: Mapping[str, Value], keys: Sequence[str]) -> tuple[Value, ...]:
    return tuple(values.get(key, ABSENT) for key in keys)


def _place(study: Study, keys: Sequence[str], row: Sequence[Value]) -> list[int]:
    return [
        [*study.values_of(key), value].index(value) for key, value in zip(keys, row, strict=True)
    ]


def _shown(key: str, value: Value) -> str:
    if key == MISSING_ROWS and not isinstance(value, str):
        return f"{value:.0%}"
    return printable(data_label(value) if key == "dataset" else str(value))


def _cells(study: Study, runs: Sequence[Result], columns: Sequence[str]) -> list[str]:
    count = count_text(runs)
    if not runs:
        count = "not applicable"
    elif runs[0].values["dataset"] in study.absent and all(run.status != "done" for run in runs):
        count = "no data"
    return [count, *(_cell(runs, column, columns[0]) for column in columns)]


def _cell(runs: Sequence[Result], column: str, first: str) -> str:
    if column in (WORST, "parameters"):
        name, form = (first, ".3f") if column == WORST else (column, ",")
        values = [run.measures[name] for run in runs if name in run.measures]
        return format(min(values), form) if values else ABSENT
    return plus_minus(runs, column, MEASURES[column.partition("/")[0]][1])
