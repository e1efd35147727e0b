"""A few float64 values that stay in vector registers.

The compiler vectorises only innermost loops, through memory. A matrix product needs its sums held in registers
across a loop to come near the processor's peak, and this type allows that. Arrays are flat and contiguous.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

# Two registers' worth, so that four sums keep eight multiplications in flight.
LANES = 16 if "+avx512f" in get_host_cpu_features() else 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _Lanes()
intrinsic: Any = extending.intrinsic  # Its own annotations count the typing context as an argument.


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array[at : at + LANES]"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8, typ=_VECTOR)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array[at : at + LANES] = lanes"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float64), build


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(builder.fmul(*values[:2], flags=_FUSE), values[2], flags=_FUSE)

    return _lanes(_lanes, _lanes, _lanes), build
