"""From sweep overrides, or a named sweep, to the overrides of each run."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Glob, Override, RangeSweep
from hydra.errors import HydraException

from pdseg.core.errors import InputError, unknown
from pdseg.experiments.config.groups import GROUPS, choose, options
from pdseg.experiments.config.overrides import parse
from pdseg.experiments.config.schema import Section
from pdseg.experiments.config.validation import validated
from pdseg.experiments.config.yaml_files import read_yaml
from pdseg.experiments.sweeps.comparison import Value

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Axis:
    """One key's values, each with the overrides that it stands for."""

    points: list[tuple[Value, list[str]]]
    swept: bool


@dataclass(frozen=True)
class Grid:
    experiment: str
    axes: dict[str, Axis]
    exclude: Sequence[Mapping[str, list[Value]]] = ()

    def __iter__(self) -> Iterator[tuple[dict[str, Value], list[str]]]:
        """For each combination, the values of the swept keys and all the overrides."""
        for points in itertools.product(*(axis.points for axis in self.axes.values())):
            values = {key: value for key, (value, _) in zip(self.axes, points, strict=True)}
            if not self.excludes(values):
                yield (
                    {key: value for key, value in values.items() if self.axes[key].swept},
                    [line for _, lines in points for line in lines],
                )

    def excludes(self, values: Mapping[str, Value]) -> bool:
        return any(
            all(values.get(key) in listed for key, listed in entry.items())
            for entry in self.exclude
        )


class NamedSweep(Section):
    """A file of conf/sweep."""

    experiment: str
    params: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    paired: dict[str, dict[Any, dict[str, Any]]] = {}  # noqa: RUF012
    """Keys that move together: under one name, the settings that each of its values stands for."""
    exclude: list[dict[str, Any]] = []  # noqa: RUF012
    """Combinations to leave out. Each gives a value, or a list of them, for some of the keys."""


def expand(name: str, overrides: Sequence[str] = (), folders: Sequence[Path] = ()) -> Grid:
    """`name` is an experiment, a run's config.yaml or a named sweep, which `overrides` change."""
    given = {_key(override): _axis(override, folders) for override in parse(overrides)}
    if (path := _sweep_file(name, folders)) is None:
        grid = Grid(name, given)
    else:
        values = read_yaml(path)
        try:
            grid = _named(validated(NamedSweep, values), given, folders)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if (count := math.prod(len(axis.points) for axis in grid.axes.values())) > MOST_RUNS:
        raise InputError(f"the sweep has {count:,} runs, and the limit is {MOST_RUNS:,}; split it")
    if not any(grid):
        raise InputError(f"the sweep {name} excludes every one of these runs")
    return grid


def _sweep_file(name: str, folders: Sequence[Path]) -> Path | None:
    if name.lower().endswith((".yaml", ".yml")):
        if read_yaml(Path(name)).keys() & {"params", "paired", "exclude"}:
            raise InputError(
                f"{name} is a named sweep; keep it as DIR/sweep/NAME.yaml, and run "
                "`pdseg sweep NAME --config-dir DIR`"
            )
        return None
    sweeps, experiments = options("sweep", folders), options("experiment", folders)
    if name in sweeps and name in experiments:
        raise InputError(f"{sweeps[name]} has the name of an experiment; rename it")
    if name in experiments:
        return None
    if name in sweeps or any(path.stem == name for f in folders for path in f.glob("sweep/*")):
        return choose("sweep", name, folders)
    raise unknown("experiment or sweep", name, [*experiments, *sweeps])


def _named(sweep: NamedSweep, given: dict[str, Axis], folders: Sequence[Path]) -> Grid:
    axes = {_key(each): _axis(each, folders) for each in parse(list(_lines(sweep.params)))}
    known = {key: [value for value, _ in axis.points] for key, axis in axes.items()}
    for name, table in sweep.paired.items():
        if not table:
            raise InputError(f"paired.{name} has no values")
        lines = {
            _label(value): [
                str(each.input_line)
                for each in parse(list(_lines(row, single=True)))
                if _key(each) not in given
            ]
            for value, row in table.items()
        }
        known[name] = list(lines)
        asked = given.get(name) or axes.get(name)
        values = [value for value, _ in asked.points] if asked else list(lines)
        for value in values:
            if value not in lines:
                raise InputError(f"{name} is {value!r}; choose from {', '.join(map(str, lines))}")
        given = {key: axis for key, axis in given.items() if key != name}
        axes.pop(name, None)
        if any(lines.values()):  # or the command line has replaced all that it stands for
            axes[name] = Axis([(value, lines[value]) for value in values], swept=True)
    return Grid(sweep.experiment, axes | given, [_excluded(each, known) for each in sweep.exclude])


def _excluded(entry: Mapping[str, Any], known: Mapping[str, list[Value]]) -> dict[str, list[Value]]:
    if not entry:
        raise InputError("an entry of exclude is empty")
    listed = {
        key: [_label(each) for each in (value if isinstance(value, list) else [value])]
        for key, value in entry.items()
    }
    for key, values in listed.items():
        if key not in known:
            raise InputError(f"exclude: {unknown('key', key, known)}")
        for value in values:
            if value not in known[key]:
                raise InputError(f"exclude: {unknown(key, value, map(str, known[key]))}")
    return listed


def _lines(params: Mapping[str, Any], prefix: str = "", single: bool = False) -> Iterator[str]:
    """YAML as overrides. Text is in Hydra's syntax, and a list is a choice unless `single`."""
    for key, value in params.items():
        if isinstance(value, dict) and value:
            yield from _lines(value, f"{prefix}{key}.", single)
        elif value == [] and not single:
            raise InputError(f"{prefix}{key} names no values")
        else:
            yield f"{prefix}{key}={_written(value, nested=single)}"


def _written(value: Any, nested: bool = False) -> str:
    if isinstance(value, list):
        items = ",".join(_written(item, nested=True) for item in value)
        return f"[{items}]" if nested else items
    if isinstance(value, dict):
        return "{" + ",".join(f"{k}:{_written(v, nested=True)}" for k, v in value.items()) + "}"
    return "null" if value is None else str(value)


def _key(override: Override) -> str:
    return "dataset" if override.key_or_group == "dataset.name" else override.key_or_group


def _axis(override: Override, folders: Sequence[Path]) -> Axis:
    line, sweep = str(override.input_line), override.value()
    if not override.is_sweep_override():
        return Axis([(_label(sweep), [line])], swept=False)
    if override.is_interval_sweep():
        raise InputError(
            f"{line}: an interval has no end of values; list them, or use range(START,STOP,STEP)"
        )
    if isinstance(sweep, Glob):
        if override.key_or_group not in GROUPS:
            raise InputError(f"{line}: glob chooses among a group's files; list the values")
        names = sweep.filter(list(options(override.key_or_group, folders)))
        # `custom` is no network until network._target_ names one.
        values = [f"'{name}'" for name in names if (_key(override), name) != ("network", "custom")]
    elif isinstance(sweep, RangeSweep):
        try:
            numbers = list(itertools.islice(sweep.range(), MOST_RUNS + 1))
        except (ValueError, HydraException):
            raise InputError(f"{line}: the step must not be zero") from None
        # Hydra adds up binary fractions: its third tenth is 0.30000000000000004.
        values = [str(float(f"{n:.14g}") if isinstance(n, float) else n) for n in numbers]
    else:
        values = list(override.sweep_string_iterator())
    if not values:
        raise InputError(f"{line} names no values")
    if len(values) > MOST_RUNS:
        raise InputError(f"{line} names over {MOST_RUNS:,} values, the limit on runs; split it")
    each = parse([f"{override.get_key_element()}={value}" for value in values])
    return Axis([(_label(one.value()), [str(one.input_line)]) for one in each], swept=True)


def _label(value: Any) -> Value:
    return value if type(value) in (int, float, str) else json.dumps(value, default=str)
