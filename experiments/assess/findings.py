"""What a labelled sample says of its map: as plain values, and as text."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from pdseg.core.assessment import Assessment, Estimate
from pdseg.data_scripts.geometry.areas import amount_text
from pdseg.data_scripts.reading import listed
from pdseg.experiments.assess.sample import Labelled
from pdseg.experiments.assess.strata import Strata

NAMED = 20  # unlabelled rows in the text; the values hold them all


def findings(strata: Strata, sample: Labelled) -> dict[str, Any]:
    """Both matrices have a row for each mapped class and a column for each true one."""
    numbers, census = [*strata.names], sample.census
    counts = np.zeros((len(numbers),) * 2, np.int64)
    np.add.at(counts, tuple(np.searchsorted(numbers, [sample.mapped, sample.true])), 1)
    assessment = Assessment(counts, census.shares[numbers], census.pixels[numbers])
    size = float(census.sizes.sum())
    classes = [
        {
            "class": number,
            "name": name,
            "mapped_area": float(census.sizes[number]),
            "area": _plain(assessment.area(index).times(size)),
            "share": _plain(assessment.area(index)),
            "users_accuracy": _plain(assessment.users_accuracy(index)),
            "producers_accuracy": _plain(assessment.producers_accuracy(index)),
        }
        for index, (number, name) in enumerate(strata.names.items())
    ]
    return {
        "mask": str(strata.path),
        "unit": strata.unit,
        "study_area": size,
        "drawn": sample.drawn,
        "labelled": len(sample.true),
        "blank": [*sample.blank],
        "absent": [*sample.absent],
        "counts": counts.tolist(),
        "matrix": assessment.matrix.tolist(),
        "overall_accuracy": _plain(assessment.overall_accuracy()),
        "classes": classes,
    }


def as_text(found: dict[str, Any]) -> str:
    classes, unit = found["classes"], found["unit"]
    names = [listed([each["name"]]) for each in classes]
    counts = [[name, *map(str, row)] for name, row in zip(names, found["counts"], strict=True)]
    accuracies = [
        [name, _percent(each["users_accuracy"]), _percent(each["producers_accuracy"])]
        for name, each in zip(names, classes, strict=True)
    ]
    areas = [
        [name, amount_text(each["mapped_area"]), _range(each["area"]), _percent(each["share"])]
        for name, each in zip(names, classes, strict=True)
    ]
    parts = [
        f"{found['mask']}: {found['labelled']} of {found['drawn']} points are labelled. "
        "In brackets are 95% intervals.",
        _table(["points: mapped \\ true", *names], counts),
        f"Overall accuracy {_percent(found['overall_accuracy'])}",
        _table(["accuracy", "user's (precision)", "producer's (recall)"], accuracies),
        _table([unit, "mapped", "error-adjusted", "share"], areas),
    ]
    return "\n\n".join(parts)


def cautions(found: dict[str, Any]) -> list[str]:
    notes = [
        f"Left out, {why}: {len(rows)} of {found['drawn']} points ({listed(rows, NAMED)})."
        for why, rows in (("with no label", found["blank"]), ("not in the file", found["absent"]))
        if rows
    ]
    if notes:
        notes.append("The figures hold only if the points left out are no harder than the rest.")
    return notes + [
        f"No labelled point is mapped as {each['name']!r}: the estimates take the map's word "
        "there, and the intervals allow for anything."
        for each in found["classes"]
        if each["mapped_area"] and each["users_accuracy"] is None
    ]


def _plain(estimate: Estimate | None) -> dict[str, float | None] | None:
    return None if estimate is None else asdict(estimate)


def _range(estimate: dict[str, float]) -> str:
    value, lower, upper = (amount_text(estimate[key]) for key in ("value", "lower", "upper"))
    return f"{value} ({lower} to {upper})"


def _percent(estimate: dict[str, float] | None) -> str:
    if estimate is None:
        return "unknown"
    return "{value:.1%} ({lower:.1%} to {upper:.1%})".format_map(estimate)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    return "\n".join(
        "   ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in (header, *rows)
    )
