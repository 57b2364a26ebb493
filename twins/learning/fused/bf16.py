"""Large matrix products in bfloat16, through PyTorch's oneDNN kernels. Weights stay float32."""

import torch

from twins.learning.fused.matmul import Floats
from twins.learning.fused.passes import Call, exact_product

# Below this many multiply-accumulates, rounding the operands costs more than the product.
_SMALLEST = 1 << 20


def rounded_product(out: Floats, a: Floats, b: Floats, bias: Floats, add: bool) -> Call:
    if a.size * b.shape[1] < _SMALLEST:
        return exact_product(out, a, b, bias, add)
    target, left, right = map(torch.from_numpy, (out, a, b))
    offset = torch.from_numpy(bias[: len(out), None])

    def multiply() -> None:
        product = left.bfloat16() @ right.bfloat16()
        if add:
            target.add_(product).add_(offset)
        else:
            torch.add(product, offset, out=target)

    return multiply
