"""YOLO's text, one file an image: a class and then a box or an outline, as shares of the image."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pdseg.data_scripts.annotations.base import Document, Format, Shape, Sheet, from_xy
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.reading import reading


def _lines(document: Document) -> list[tuple[int, list[str]]]:
    lines = enumerate((line.partition("#")[0].split() for line in document.text.splitlines()), 1)
    return [(number, words) for number, words in lines if words]


def _names(path: Path) -> dict[int, str]:
    """From labelImg's classes.txt, or from Ultralytics' YAML file above the `labels` folder."""
    import yaml

    folders = path.absolute().parents[:3]
    files = [folder / "classes.txt" for folder in folders[:2]]
    files += [folder / name for folder in folders for name in ("data.yaml", "dataset.yaml")]
    for file in filter(Path.is_file, files):
        with reading(file, "class names"):
            text = Document(file).text
            if file.suffix == ".txt":
                return dict(enumerate(text.strip().splitlines()))
            if names := (yaml.load(text, yaml.BaseLoader) or {}).get("names"):  # `no` stays text
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}
    return {}


def _read(document: Document) -> list[Sheet]:
    def shapes(stack: Stack) -> Iterator[Shape]:
        names = _names(document.path)
        for line, words in _lines(document):
            where = f"line {line}"
            try:
                kind, *shares = (float(word.replace(",", ".")) for word in words)
            except ValueError:
                shares = []
            box = len(shares) in (4, 5)  # a detector adds its confidence
            if not (box or (len(shares) >= 6 and len(shares) % 2 == 0)) or kind % 1:
                raise document.refuse(f"{where} is not a class and then a box or an outline")
            if not -0.5 < min(shares) <= max(shares) < 1.5:
                raise document.refuse(f"{where}: YOLO's coordinates are shares from 0 to 1")
            if names and kind not in names:
                raise document.refuse(f"{where}: class {kind:g} is not among the listed names")
            # YOLO's class 0 is an object, and never the background.
            label = names.get(int(kind)) or (f"{kind:g}" if kind else "class 0")
            points = from_xy(shares[:4] if box else shares) * stack.grid.shape[-2:]
            if box:
                points = points[0] + np.outer([-0.5, 0.5], points[1])
            yield Shape("box" if box else "polygon", [points], label, where)

    return [Sheet(shapes)]


def _recognises(document: Document) -> bool:
    first = [words for _, words in _lines(document)[:1]]
    numbers = all(
        len(words) > 4 and re.fullmatch(r"[\d.,eE+-]+", "".join(words)) for words in first
    )
    return numbers and document.path.name != "classes.txt"


FORMAT = Format("YOLO", (".txt",), _read, _recognises)
