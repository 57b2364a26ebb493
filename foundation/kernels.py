"""Numba compilation that keeps type hints, and random draws for kernels.

A draw is a pure function of a stream key and a counter, so neither batching nor the order in
which vehicles are visited can change it.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from foundation import kernel_cache

kernel_cache.install()

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels release the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A small helper of kernels, folded into its callers by LLVM."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", forceinline=True)
    return cast(Function, compiled(function))


@inlined
def random_bits(key: np.uint64, counter: int) -> np.uint64:
    """SplitMix64's output number `counter`. It also serves as the key of a sub-stream."""
    state = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def uniform(key: np.uint64, counter: int) -> float:
    """A draw from [0, 1)."""
    return float(random_bits(key, counter) >> np.uint64(11)) * 2.0**-53


@inlined
def normal(key: np.uint64, counter: int) -> float:
    """A standard normal draw, by Box and Muller."""
    inner = random_bits(key, counter)
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(inner, 0)))
    return radius * math.cos(2.0 * math.pi * uniform(inner, 1))
