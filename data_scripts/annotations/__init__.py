"""Annotation files as labelled pixels and boxes. A format is one module in `formats`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from pdseg.core.errors import InputError
from pdseg.data_scripts.annotations.base import (
    Document,
    Format,
    Mark,
    Points,
    Shape,
    Sheet,
    labels_in,
)
from pdseg.data_scripts.annotations.classes import find_class, identity, number_classes
from pdseg.data_scripts.annotations.covering import box_windows, extent
from pdseg.data_scripts.annotations.placing import Annotations, Row, place
from pdseg.data_scripts.grid import Window
from pdseg.data_scripts.layers import Stack
from pdseg.data_scripts.rasters import by_suffix
from pdseg.data_scripts.reading import (
    StrPath,
    UnreadableError,
    check_file,
    formats_in,
    listed,
    reading,
    size_text,
    split_part,
    suffix_of,
)
from pdseg.data_scripts.tables import is_blank

__all__ = [
    "Annotations",
    "Row",
    "annotation_dimensions",
    "find_class",
    "parse_box",
    "read_annotation_files",
    "read_annotations",
]

_TAIL = re.compile(r"[\W_]+(label|mask|scribble|point|boxe?|annotation)s?$")

_Found = tuple[Document, Format, Sheet]


def read_annotations(
    source: StrPath,
    stack: Stack,
    *,
    label_field: str | None = None,
    classes: Mapping[int, str] | None = None,
) -> Annotations:
    """What a file, or a folder of files, marks on one scene.

    `label_field` names the column of labels, and `none` makes everything class 1. With
    `classes`, each label must be one of their names or numbers.
    """
    return read_annotation_files([(source, label_field)], [stack], classes)[0][0]


def read_annotation_files(
    sources: Sequence[tuple[StrPath, str | None]],
    stacks: Sequence[Stack],
    classes: Mapping[int, str] | None = None,
) -> list[list[Annotations]]:
    """What each source, given with its label field, marks on each image. All share classes."""
    drawn = [_drawn(source, label_field, stacks) for source, label_field in sources]
    if classes is None:
        labels = [(path, _labels(path, scenes)) for path, scenes in drawn]
        classes = _classes(labels)
    results: list[list[Annotations]] = [[] for _ in drawn]
    for index, stack in enumerate(stacks):
        for result, (path, scenes) in zip(results, drawn, strict=True):
            try:
                result.append(place(scenes[index], stack, dict(classes)))
            except UnreadableError:  # the image's own fault
                raise
            except InputError as error:
                raise UnreadableError(path, str(error)) from error
        if len(stacks) > 1:
            stack.close()
    return results


def annotation_dimensions(source: StrPath) -> int | None:
    """2 or 3 if the annotations tell an image from a volume: `dimensions` for `open_stack`."""
    document, kind = _documents(*split_part(source), None, ())[0]
    with reading(document.path, kind.name):
        return kind.dimensions(document)


def parse_box(text: str, stack: Stack) -> Window:
    """The window of `X0,Y0,X1,Y1`, or of `X0,Y0,Z0,X1,Y1,Z1`, without X1, Y1 and Z1."""
    axes = stack.grid.axes[::-1].upper()
    try:
        numbers = [float(each) for each in re.split(r"[,;\s]+", text.strip("()[] "))]
        corners = np.reshape(numbers, (2, len(axes)))[:, ::-1]
    except ValueError:
        form = ",".join(axis + corner for corner in "01" for axis in axes)
        raise InputError(f"the box {text!r} is not {form}") from None
    window = box_windows([Shape("box", [corners], None, "")], stack)[0]
    reach, sides = corners[1, -2:], np.array(stack.grid.shape[-2:])
    if (reach > 1.1 * sides).any() and (reach[::-1] <= sides).all():
        raise InputError(
            f"the box {text} reaches far outside {extent(stack)}; are x and y swapped?"
        )
    return window


@cache
def _formats() -> list[Format]:
    return formats_in(f"{__name__}.formats")


def _recognised(document: Document) -> Format | None:
    suffix = suffix_of(document.path)
    with reading(document.path, suffix[1:].upper()):
        fitting = (kind for kind in _formats() if suffix in kind.suffixes)
        return next((kind for kind in fitting if kind.recognises(document)), None)


def _documents(
    path: Path, part: str | None, label_field: str | None, stacks: Sequence[Stack]
) -> list[tuple[Document, Format]]:
    if not path.is_dir():
        check_file(path)
        if kind := _recognised(document := Document(path, part, label_field)):
            return [(document, kind)]
        names = ", ".join(kind.name for kind in _formats())
        raise UnreadableError(path, f"not a kind of annotations that pdseg reads: {names}")
    images = {file.resolve() for stack in stacks for file in stack.paths}
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and file.resolve() not in images and not file.name.endswith(".aux.xml")
        if not any(name.startswith(".") for name in file.relative_to(path).parts)
    ]
    for painted in (False, True):  # pictures beside drawn annotations are the images themselves
        documents = [
            Document(file, None, label_field)
            for file in files
            if (suffix_of(file) in by_suffix()) == painted
            and file.suffix.lower() not in ("", ".hdr")
        ]
        if known := [(each, kind) for each in documents if (kind := _recognised(each))]:
            return known
    raise UnreadableError(path, "holds no annotation files")


def _sheets(document: Document, kind: Format) -> list[Sheet]:
    with reading(document.path, kind.name):
        return kind.read(document)


def _stem(name: str) -> str:
    """A file's name without its folder, case and known suffix, as any system writes it."""
    name = PureWindowsPath(name.strip()).name.casefold()
    suffix = suffix_of(Path(name))
    known = suffix in by_suffix() or any(suffix in kind.suffixes for kind in _formats())
    return name.removesuffix(suffix) if known else name


def _matched(path: Path, found: list[_Found], stacks: Sequence[Stack]) -> list[list[_Found]]:
    """The sheets of each scene: by the image they name, or by their own file's name."""
    if len(stacks) == 1 and len(found) <= 1 and not path.is_dir():
        return [found]
    owners: dict[str, set[int]] = {}
    for index, stack in enumerate(stacks):
        for file in stack.paths:
            owners.setdefault(_stem(file.name), set()).add(index)
    counts = Counter(document.path for document, _, _ in found)
    matched: list[list[_Found]] = [[] for _ in stacks]
    for document, kind, sheet in found:
        own = _stem(document.path.name)
        names = [_stem(sheet.image)] if sheet.image else []
        if path.is_dir() and counts[document.path] == 1:
            # A file's own name comes first, as the one inside it outlives renaming and copying.
            names = [own, _stem(own), _TAIL.sub("", own), *names]
        if not names:
            raise document.refuse("does not say which image it marks; add a column `image`")
        name = next((name for name in names if name in owners), "")
        if len(indices := owners.get(name, set())) > 1:
            raise document.refuse(f"marks {name!r}, which is the name of more than one image")
        for index in indices:
            matched[index].append((document, kind, sheet))
    if found and not any(matched):
        named = listed([sheet.image or document.path.name for document, _, sheet in found], 3)
        given = listed([stack.layers[0].path.name for stack in stacks], 3)
        raise UnreadableError(path, f"marks {named}, and not {given}")
    return matched


def _marks(path: Path, found: _Found, stack: Stack) -> list[Mark]:
    document, kind, sheet = found
    if sheet.size and all(sheet.size) and sheet.size != stack.grid.shape:
        raise document.refuse(
            f"was drawn on {size_text(sheet.size[::-1])} pixels, but {stack.name} has "
            f"{size_text(stack.grid.shape[::-1])}"
        )
    with reading(document.path, kind.name):
        marks = list(sheet.marks(stack))
    if document.path == path:
        return marks
    file = f"{document.path.relative_to(path)}, "
    return [
        replace(each, wheres=[file + where for where in each.wheres])
        if isinstance(each, Points)
        else replace(each, where=file + each.where)
        for each in marks
    ]


def _drawn(
    source: StrPath, label_field: str | None, stacks: Sequence[Stack]
) -> tuple[Path, list[list[Mark]]]:
    """The source's path, and its marks on each scene."""
    path, part = split_part(source)
    found = [
        (document, kind, sheet)
        for document, kind in _documents(path, part, label_field, stacks)
        for sheet in _sheets(document, kind)
    ]
    scenes = [
        [mark for each in sheets for mark in _marks(path, each, stack)]
        for stack, sheets in zip(stacks, _matched(path, found, stacks), strict=True)
    ]
    if not any(map(labels_in, scenes)):
        raise UnreadableError(path, "holds no annotations")
    return path, scenes


def _labels(path: Path, scenes: Sequence[Sequence[Mark]]) -> list[str | None]:
    """The labels that are not blank, each checked."""
    first = labels_in(mark for marks in scenes for mark in marks)
    labels = [label for label in first if label is None or not is_blank(label)]
    for label in labels:
        try:
            identity(label)
        except InputError as error:
            raise UnreadableError(path, f"{first[label]}: {error}") from error
    return labels


def _classes(files: Sequence[tuple[Path, list[str | None]]]) -> dict[int, str]:
    bare = next((path for path, labels in files if None in labels), None)
    for path, labels in files:
        names = [label for label in labels if isinstance(identity(label), str)]
        if names and bare not in (None, path):
            raise UnreadableError(
                path,
                f"names the class {names[0]!r}, but {bare} has no labels; write 1 for its class",
            )
    try:
        return number_classes(label for _, labels in files for label in labels)
    except InputError as error:
        raise UnreadableError(files[-1][0], str(error)) from error
