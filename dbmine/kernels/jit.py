"""How kernels are compiled, and the machine instructions that numba has no name for."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event, types
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index spares numba's test for a negative one; a signed constant spares a second
# compilation of what it is passed to.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and runs without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, which spares it a Python wrapper."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def _instruction(typing: Callable[..., Any]) -> Callable[..., int]:
    return cast(Callable[..., int], intrinsic(typing))


@_instruction
def lowest_bit(_context: Any, _mask: Any) -> Any:
    """The index of the lowest set bit of a mask that is not 0."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.int64), emit


@_instruction
def highest_bit(_context: Any, _mask: Any) -> Any:
    """The index of the highest set bit of a mask that is not 0."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.sub(ir.Constant(ir.IntType(64), 63), builder.ctlz(values[0], ir.Constant(ir.IntType(1), 1)))

    return types.int64(types.int64), emit


@_instruction
def product_at_least(_context: Any, _a: Any, _b: Any, _c: Any, _x: Any, _y: Any, _z: Any) -> Any:
    """Whether a * b * c >= x * y * z for numbers that are not negative, in 192 bits so that it is exact."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        a, b, c, x, y, z = (builder.zext(value, ir.IntType(192)) for value in values)
        return builder.icmp_unsigned(">=", builder.mul(builder.mul(a, b), c), builder.mul(builder.mul(x, y), z))

    return types.boolean(*[types.int64] * 6), emit


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Says why the first run is slow. numba raises the event only when its disk cache has no entry."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            logging.getLogger("dbmine").warning("dbmine is compiling its kernels: several seconds, this once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompile())
