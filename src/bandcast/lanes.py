"""Eight float32 values as one numba value, for the loops that its compiler cannot vectorise by itself.

LLVM maps them to whatever vector registers the processor has. Contiguous arrays are indexed as if flat,
and no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which its type hides
WIDTH = 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_zeros(size: int, dtype: np.dtype) -> np.ndarray:
    """Zeros that start a cache line; stores that straddle two take twice as long."""
    room = np.zeros(size + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), WIDTH).as_pointer())


def _read(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    values = builder.load(_address(context, builder, kind, array, index), align=1)
    if isinstance(kind.dtype, types.Integer):
        return (builder.sitofp if kind.dtype in types.signed_domain else builder.uitofp)(values, _VECTOR)
    return values if kind.dtype == types.float32 else builder.fptrunc(values, _VECTOR)


def _pick(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


@intrinsic
def load(_: Any, array: Any, index: Any) -> tuple:
    """The eight numbers from `index` on."""
    return _LANES(array, types.intp), lambda context, builder, _, args: _read(context, builder, array, *args)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> tuple:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        wide = ir.VectorType(ir.DoubleType(), WIDTH)
        values = builder.fpext(args[2], wide) if array.dtype == types.float64 else args[2]
        builder.store(values, _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> tuple:
    """Start loading the cache line that holds `index`. An index past the end does no harm."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        address = builder.bitcast(_address(context, builder, array, *args), pointer)
        read, second_level, data = number(0), number(2), number(1)
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind),
            [address, read, second_level, data],
        )

    return types.void(array, types.intp), emit


@intrinsic
def columns(_: Any, array: Any, index: Any, stride: Any) -> tuple:
    """The eight columns of the square whose rows start at `index`, `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        starts = (builder.add(args[1], builder.mul(args[2], args[2].type(row))) for row in range(WIDTH))
        rows = [_read(context, builder, array, args[0], start) for start in starts]
        for bit in (1, 2, 4):  # swap the off-diagonal corners of ever larger squares
            low = [i + WIDTH - bit if i & bit else i for i in range(WIDTH)]
            rows = [
                _pick(builder, rows[row & ~bit], rows[row | bit], [i + (row & bit) for i in low])
                for row in range(WIDTH)
            ]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(_LANES, WIDTH)(array, types.intp, types.intp), emit


@intrinsic
def repeated(_: Any, value: Any) -> tuple:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return _pick(builder, first, first, [0] * WIDTH)

    return _LANES(types.float32), emit


@intrinsic
def finite(_: Any, lanes: Any) -> tuple:
    """Zero in place of NaN and infinity."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        nothing = builder.fsub(args[0], args[0])
        return builder.select(builder.fcmp_ordered("==", nothing, _VECTOR(None)), args[0], _VECTOR(None))

    return _LANES(lanes), emit


@intrinsic
def unless_negative(_: Any, lanes: Any, instead: Any) -> tuple:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", args[0], _VECTOR(None)), *args)

    return _LANES(lanes, instead), emit


@intrinsic
def total(_: Any, lanes: Any) -> tuple:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = args[0]
        for bit in (4, 2, 1):
            sums = builder.fadd(sums, _pick(builder, sums, sums, [i ^ bit for i in range(WIDTH)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


def _define(function: Callable, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(function, _Lanes, _Lanes)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
