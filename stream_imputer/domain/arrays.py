"""Array aliases, and the decorator that compiles a loop over arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with Numba on first call, cached on disk. Kernels release the GIL."""
    from numba import njit

    return cast(_Function, njit(cache=True, nogil=True, error_model="numpy")(function))
