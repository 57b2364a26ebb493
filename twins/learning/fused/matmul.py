"""A matrix product for small operands that already lie in cache.

BLAS repacks both operands at each call, which at these sizes costs a third of its time. Here the
batch runs along the vector lanes, so no operand is packed and a transpose is only a view.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# A tile of ROWS × LANES fills twelve vector registers, enough to hide the latency of an FMA.
_FEATURES = numba.config.CPU_FEATURES or codegen.get_host_cpu_features()
LANES = 32 if "+avx512f" in _FEATURES else 16
_ROWS = 6

_MATRIX = types.Array(types.float32, 2, "A")
_VECTOR = types.Array(types.float32, 1, "C")


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


@intrinsic  # type: ignore[untyped-decorator]
def _tile(_: Any, out: Any, a: Any, b: Any, bias: Any, add: Any, top: Any, left: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, a, b, bias = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values[:4], strict=True)
        )
        add, top, left = values[4:]
        vector = ir.VectorType(ir.FloatType(), LANES)
        fma = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

        def address(array: Any, kind: Any, *index: Any) -> Any:
            pointer = builder.bitcast(array.data, ir.IntType(8).as_pointer())
            for at, stride in zip(index, cgutils.unpack_tuple(builder, array.strides), strict=True):
                pointer = builder.gep(pointer, [builder.mul(at, stride)])
            return builder.bitcast(pointer, kind.as_pointer())

        def broadcast(array: Any, *index: Any) -> Any:
            number = builder.load(address(array, ir.FloatType(), *index))
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        height, depth = cgutils.unpack_tuple(builder, a.shape)
        # Rows past the end repeat the last row, and store the same result again.
        last = builder.sub(height, height.type(1))
        rows = [builder.add(top, top.type(offset)) for offset in range(_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sums = [cgutils.alloca_once(builder, vector) for _ in rows]
        for row, total in zip(rows, sums, strict=True):
            builder.store(broadcast(bias, row), total)
        with cgutils.for_range(builder, depth) as loop:
            lanes = builder.load(address(b, vector, loop.index, left), align=4)
            for row, total in zip(rows, sums, strict=True):
                terms = [broadcast(a, row, loop.index), lanes, builder.load(total)]
                builder.store(builder.call(fma, terms), total)
        with builder.if_then(add):
            for row, total in zip(rows, sums, strict=True):
                before = builder.load(address(out, vector, row, left), align=4)
                builder.store(builder.fadd(before, builder.load(total)), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(out, vector, row, left), align=4)

    return types.void(out, a, b, bias, types.boolean, types.intp, types.intp), generate


@numba.njit(  # type: ignore[untyped-decorator]
    types.void(_MATRIX, _MATRIX, _MATRIX, _VECTOR, types.boolean), cache=True, nogil=True
)
def matmul(out: Floats, a: Floats, b: Floats, bias: Floats, add: bool) -> None:
    """Set `out` to `a @ b + bias[:, None]`, or add that to it.

    `a` may have any strides. Rows of `b` and `out` are contiguous, and a multiple of LANES long.
    """
    for top in range(0, out.shape[0], _ROWS):
        for left in range(0, out.shape[1], LANES):
            _tile(out, a, b, bias, add, top, left)
