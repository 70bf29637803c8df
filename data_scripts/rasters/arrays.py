"""Bare arrays as rasters: which array of a file is meant, and which of its axes is which."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdseg.data_scripts.grid import Grid, Window
from pdseg.data_scripts.rasters.base import Layer, Layout, Mask, Raster, check_header
from pdseg.data_scripts.reading import UnreadableError, listed, size_text

FEW = 4
"""An axis this short beside longer ones is taken for bands."""


class ArrayRaster(Raster):
    """Anything with a shape, a type and slicing: an array, a memory map or an HDF5 data set."""

    shown: Mask | None = None

    def __init__(
        self,
        layer: Layer,
        kind: str,
        array: Any,
        axes: str,
        spacing: Mapping[str, float] | None = None,
        unit: str | None = None,
    ) -> None:
        super().__init__(layer, kind)
        sizes = dict(zip(axes, map(int, array.shape), strict=True))
        self.array, self.axes = array, axes
        self.dtype = np.dtype(array.dtype)
        spatial = "zyx" if sizes.get("z", 1) > 1 else "yx"
        shape = tuple(sizes[axis] for axis in spatial)
        check_header(layer.path, sizes.get("c", 1), shape, self.dtype)
        self.names = (None,) * sizes.get("c", 1)
        order = "".join(axis for axis in axes if axis in spatial)
        self.grid = Grid(shape, order=None if order == spatial else order)
        if spacing and all(0 < spacing.get(axis, 0) < np.inf for axis in spatial):
            steps = tuple(float(spacing[axis]) for axis in spatial)
            self.grid = replace(self.grid, spacing=steps, unit=unit)

    def _read(self, window: Window) -> tuple[NDArray[Any], Mask | None]:
        parts = dict(zip(self.grid.axes, window, strict=True)) | {"c": slice(None)}
        values = np.asarray(self.array[tuple(parts.get(axis, 0) for axis in self.axes)])
        stored = "".join(axis for axis in self.axes if axis in parts)
        if "c" not in stored:
            values, stored = values[None], "c" + stored
        values = values.transpose([stored.index(axis) for axis in "c" + self.grid.axes])
        return values, None if self.shown is None else self.shown[window]


def axes_of(layer: Layer, shape: Sequence[int], stated: str = "", usual: str = "") -> str:
    """The axes that the user declared, or the file `stated`, or that the shape leaves no doubt of.

    `usual` is what three axes are by the format's custom.
    """

    def fits(axes: str) -> bool:
        return len(set(axes)) == len(axes) == len(shape) and {*"yx"} <= {*axes} <= {*"czyx"}

    def refuse(cause: str) -> UnreadableError:
        return UnreadableError(layer.path, f"its array of {size_text(shape) or '1'} {cause}")

    if not 2 <= len(shape) <= 4:
        raise refuse("is no image or volume")
    if layer.axes is not None:
        declared = layer.axes.lower().replace(",", "")
        if fits(declared):
            return declared
        if len(shape) > 2:  # one flag serves all the layers, and a plain image needs none
            raise refuse(
                f"does not fit --axes {layer.axes}; give {len(shape)} of the letters c (bands), "
                "z (depth), y (rows) and x (columns)"
            )
    if fits(stated):
        return stated
    if len(shape) == 2:
        return "yx"
    first, last = shape[0], shape[-1]
    if len(shape) == 4:
        if (first <= FEW) != (last <= FEW):
            return "czyx" if first <= FEW else "zyxc"
        raise refuse("has four axes; say which is which, as in --axes czyx or --axes zyxc")
    if layer.dimensions == 3:
        return usual.replace("c", "z") or "zyx"
    if "c" in usual or last <= FEW < first:
        return "yxc"
    if first <= FEW < last:
        return "cyx"
    if usual and layer.dimensions is None:
        return usual
    if layer.dimensions == 2 and first != last and shape[1] in (first, last):
        return "yxc" if first == shape[1] else "cyx"
    raise refuse(
        "could hold bands or depth; give --axes yxc or --axes cyx for bands last or first, "
        "or --axes zyx for a volume"
    )


def choose(layer: Layer, shapes: Mapping[str, Sequence[int]]) -> str:
    """The array that the user named, or the file's only image."""
    if layer.variable is not None:
        if (name := layer.variable.strip("/")) in shapes:
            return name
        raise UnreadableError(
            layer.path, f"has no array {layer.variable!r}; it has {listed(sorted(shapes))}"
        )
    names = list(shapes)
    for least in (FEW, 1):  # wavelengths, a transform or a scalar may lie beside the image
        if images := [name for name in names if sum(n > least for n in shapes[name]) > 1]:
            names = images
            break
    if not names:
        raise UnreadableError(layer.path, "holds no array of numbers")
    if len(names) > 1:
        held = listed([f"{name} ({size_text(shapes[name])})" for name in names])
        raise UnreadableError(
            layer.path, f"holds {held}; name one, as in {layer.path.name}:{names[0]}"
        )
    return names[0]


def stored_axes(layout: Layout) -> str:
    """The axes of an output array: as the input had them, and then the classes."""
    return (layout.grid.order or layout.grid.axes) + ("" if layout.is_mask else "c")


def as_stored(layout: Layout, values: NDArray[Any], axes: str | None = None) -> NDArray[Any]:
    """(bands, *spatial) values with the given axes, or with those of `stored_axes`."""
    return np.asarray(np.einsum(f"c{layout.grid.axes}->{axes or stored_axes(layout)}", values))


def stored_window(layout: Layout, window: Window) -> Window:
    parts = dict(zip(layout.grid.axes, window, strict=True))
    return tuple(parts.get(axis, slice(None)) for axis in stored_axes(layout))
