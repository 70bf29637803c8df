"""Loops for numba that are spelled out in vector instructions.

Left to itself, LLVM keeps no block of sums in registers, and vectorises no loop over a dozen rows
that might overlap. A `routine` is a Python function that runs once, while numba compiles, and what
it does to its `Value`s is written down in LLVM's portable instructions. So Python's own loops
unroll, and those of `steps` and `cases` remain. Arrays are flat, and nothing checks bounds.
"""

# mypy: disable-error-code="no-untyped-call, import-untyped, attr-defined, index"

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES, REGISTERS = (16, 32) if "+avx512f" in _FEATURES else (8, 16)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FUSED = ("contract",)


@dataclass(frozen=True)
class Value:
    """An integer, a vector of floats, or a place in an array, where `place[i]` is a vector."""

    builder: Any
    code: Any

    def __add__(self, other: "Value | int") -> "Value":
        if isinstance(self.code.type, ir.PointerType):
            return self._new(self.builder.gep(self.code, [_code(other, cgutils.intp_t)]))
        return self._apply("add", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    def __getitem__(self, index: "Value | int") -> "Value":
        return self._new(self.builder.load(self._as_vector(index), align=4))

    def __setitem__(self, index: "Value | int", vector: "Value") -> None:
        self.builder.store(vector.code, self._as_vector(index), align=4)

    def item(self, index: "Value | int") -> "Value":
        """One element of an array. A float is repeated to fill a vector."""
        one = self.builder.load((self + index).code)
        if one.type == cgutils.intp_t:
            return self._new(one)
        first = self._new(self.builder.insert_element(_VECTOR(None), one, cgutils.int32_t(0)))
        return first._pick(first, [0] * LANES)

    def where_positive(self, other: "Value") -> "Value":
        """Zero where `other` is zero or less."""
        positive = self.builder.fcmp_unordered(">", other.code, _VECTOR(None))
        return self._new(self.builder.select(positive, self.code, _VECTOR(None)))

    def new_sum(self) -> "Value":
        """The place of a vector that starts from zero, and will stay in a register."""
        return self._new(cgutils.alloca_once_value(self.builder, _VECTOR(None)))

    def add_totals(self, vectors: Sequence["Value"]) -> None:
        """Add each vector's total to a float64 from here on, and zero to up to LANES more."""
        for _ in range(LANES.bit_length() - 1):
            padded = [*vectors, self._new(_VECTOR(None))]
            vectors = [
                a._pick(b, range(0, 2 * LANES, 2)) + a._pick(b, range(1, 2 * LANES, 2))
                for a, b in zip(padded[::2], padded[1::2], strict=False)
            ]
        for i, vector in enumerate(vectors):
            wide = self.builder.fpext(vector.code, ir.VectorType(ir.DoubleType(), LANES))
            self[i * LANES] += self._new(wide)

    def _new(self, code: Any) -> "Value":
        return Value(self.builder, code)

    def _apply(self, name: str, other: "Value | float") -> "Value":
        operands = self.code, _code(other, self.code.type)
        if self.code.type == cgutils.intp_t:
            return self._new(getattr(self.builder, name)(*operands))
        return self._new(getattr(self.builder, "f" + name)(*operands, flags=_FUSED))

    def _as_vector(self, index: "Value | int") -> Any:
        kind = self.code.type.pointee
        kind = kind if kind == _VECTOR else ir.VectorType(kind, LANES)
        return self.builder.bitcast((self + index).code, kind.as_pointer())

    def _pick(self, other: "Value", lanes: Sequence[int]) -> "Value":
        order = ir.VectorType(cgutils.int32_t, LANES)(list(lanes))
        return self._new(self.builder.shuffle_vector(self.code, other.code, order))


def _code(value: Value | float, kind: Any) -> Any:
    return value.code if isinstance(value, Value) else kind(value)


def steps(stop: Value, step: int = 1) -> Iterator[Value]:
    """`range(0, stop, step)`, as a loop in the compiled code."""
    ends = cgutils.intp_t(0), stop.code, cgutils.intp_t(step)
    with cgutils.for_range_slice(stop.builder, *ends) as (index, _):
        yield Value(stop.builder, index)


def cases(count: Value, most: int) -> Iterator[int]:
    """`count` as a Python number: the code is written once for each from 1 to `most`."""
    for case in range(1, most + 1):
        with count.builder.if_then(
            count.builder.icmp_signed("==", count.code, count.code.type(case))
        ):
            yield case


def routine(function: Callable[..., None]) -> Any:
    """For numba's code to call, with integers, and with places as (array, index)."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def wrapped(kind: Any, code: Any) -> Value:
            if not isinstance(kind, types.BaseTuple):
                return Value(builder, code)
            array, index = cgutils.unpack_tuple(builder, code)
            start = context.make_array(kind[0])(context, builder, array).data
            return Value(builder, builder.gep(start, [index]))

        function(*map(wrapped, signature.args[0], cgutils.unpack_tuple(builder, values[0])))

    def typed(_: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), write

    return intrinsic(typed)
