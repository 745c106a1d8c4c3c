"""How kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index spares numba's test for a negative one; a signed constant spares a second
# compilation of what it is passed to.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and runs without the GIL."""
    return _cached(function)


def reordering(function: Function) -> Function:
    """Like `kernel`, and free to reorder sums of floats, which it must be to use vector instructions on them."""
    return _cached(function, fastmath={"reassoc", "contract"})


def _cached(function: Function, **options: object) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """numba's own first imports all of its compiler, and SciPy: a third of a short command's time.

    Code that is compiled already needs only the runtime. If there is none, the compiler loads the rest for itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, which spares it a Python wrapper."""
    return cast(Function, register_jitable(error_model="numpy")(function))


def step(function: Function) -> Function:
    """Like `inner`, for a function that makes and returns no array, and so need not count references to any."""
    return cast(Function, register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function))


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
