"""Two small matrix products for numba, spelled out in vector instructions.

Left to itself, LLVM does not keep a block of sums in registers. These keep up to 4 × 3 vectors
there, which is what it takes to occupy a processor's multipliers. The instructions are LLVM's
portable ones. Arrays are flat, and nothing checks bounds.
"""

# mypy: disable-error-code="no-untyped-call, import-untyped, index"

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
STRIP = 3 * LANES
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("contract", "reassoc", "nsz")


class _Block:
    """Writes the code for a block of `rows` × 3 vectors of sums, which start from zero."""

    def __init__(self, builder: Any, rows: int) -> None:
        self.builder, self.rows = builder, rows
        self.sums = {
            cell: cgutils.alloca_once_value(builder, _VECTOR(None))
            for cell in product(range(rows), range(3))
        }

    def move(self, pointer: Any, stride: Any, times: int = 1) -> Any:
        stride = cgutils.intp_t(stride) if isinstance(stride, int) else stride
        return self.builder.gep(pointer, [self.builder.mul(stride, cgutils.intp_t(times))])

    def vector_at(self, pointer: Any) -> Any:
        return self.builder.bitcast(pointer, _VECTOR.as_pointer())

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.vector_at(pointer), align=4)

    def repeat(self, pointer: Any) -> Any:
        one = self.builder.insert_element(
            _VECTOR(None), self.builder.load(pointer), cgutils.int32_t(0)
        )
        return self.builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, LANES)(None))

    def add_products(self, left: Callable[[int], Any], right: list[Any]) -> None:
        builder = self.builder
        for row in range(self.rows):
            factor = left(row)
            for column, vector in enumerate(right):
                cell = self.sums[row, column]
                term = builder.fmul(factor, vector, flags=_FAST)
                builder.store(builder.fadd(builder.load(cell), term, flags=_FAST), cell)

    def total(self, vector: Any) -> Any:
        scalar = _VECTOR.element
        signature = ir.FunctionType(scalar, [scalar, _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        add = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(add, [scalar(0), vector], fastmath=_FAST)


def _pointers(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments, with each pair (array, index) turned into a pointer."""
    pointers = []
    for kind, value in zip(signature.args, values, strict=True):
        if isinstance(kind, types.BaseTuple):
            array, index = cgutils.unpack_tuple(builder, value)
            fields = context.make_array(kind[0])(context, builder, array)
            value = builder.gep(fields.data, [index])
        pointers.append(value)
    return pointers


def combine_block(rows: int) -> Any:
    """out[r·stride + x] = Σ_k weights[r·terms + k] · source[offsets[k] + x].

    For r < rows, x < STRIP and k < terms. Each array comes as (array, index of its start).
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, stride, weights, source, offsets, terms = _pointers(
            context, builder, signature, values
        )
        block = _Block(builder, rows)
        with cgutils.for_range(builder, terms) as loop:
            start = block.move(source, builder.load(block.move(offsets, loop.index)))
            weight = block.move(weights, loop.index)
            block.add_products(
                lambda row: block.repeat(block.move(weight, terms, row)),
                [block.load(block.move(start, LANES, column)) for column in range(3)],
            )
        for (row, column), cell in block.sums.items():
            target = block.move(block.move(out, stride, row), LANES, column)
            builder.store(builder.load(cell), block.vector_at(target), align=4)

    def typed(_: Any, out: Any, stride: Any, weights: Any, source: Any, at: Any, terms: Any) -> Any:
        return types.void(out, types.intp, weights, source, at, types.intp), write

    return intrinsic(typed)


def dot_block(rows: int) -> Any:
    """out[r·terms + k] += Σ_x left[r·stride + x] · right[k + x], where `out` is float64.

    For r < rows, k < 3 and x < vectors · LANES. Each array comes as (array, index of its start).
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, terms, left, stride, right, vectors = _pointers(context, builder, signature, values)
        block = _Block(builder, rows)
        with cgutils.for_range(builder, vectors) as loop:
            first, second = (block.move(side, loop.index, LANES) for side in (left, right))
            block.add_products(
                lambda row: block.load(block.move(first, stride, row)),
                [block.load(block.move(second, column)) for column in range(3)],
            )
        for (row, column), cell in block.sums.items():
            target = block.move(block.move(out, terms, row), column)
            total = builder.fpext(block.total(builder.load(cell)), ir.DoubleType())
            builder.store(builder.fadd(builder.load(target), total), target)

    def typed(_: Any, out: Any, terms: Any, left: Any, stride: Any, right: Any, count: Any) -> Any:
        return types.void(out, types.intp, left, types.intp, right, types.intp), write

    return intrinsic(typed)
