"""The binarised network in Brevitas: the definition that training and every engine must equal."""

from typing import Any

import numpy as np
import torch
from brevitas.inject.enum import RestrictValueType, ScalingImplType
from brevitas.nn import QuantConv2d, QuantIdentity
from brevitas.quant import (
    Int8WeightPerTensorFloat,
    SignedBinaryActPerTensorConst,
    SignedBinaryWeightPerTensorConst,
)
from torch import Tensor, nn

from twins.can_ids.layers import (
    COARSE,
    FINE,
    NORM_EPSILON,
    STRIDED,
    TRUNK,
    Architecture,
    Parameters,
    latent,
    stored,
)
from twins.can_ids.model import CanModel

_INITIAL_WEIGHT = 0.1


def _weight_quantiser(bits: int) -> Any:
    if bits == 1:
        return SignedBinaryWeightPerTensorConst.let(scaling_const=1.0)
    return Int8WeightPerTensorFloat.let(
        bit_width=bits,
        scaling_impl_type=ScalingImplType.CONST,
        restrict_scaling_type=RestrictValueType.FP,
        scaling_const=1.0,
    )


class BinaryConvolution(nn.Module):
    """Padding with -1, a quantised convolution, normalisation and, unless it is last, a sign."""

    def __init__(self, name: str, shape: tuple[int, ...], bits: int) -> None:
        super().__init__()
        outputs, inputs, side, _ = shape
        self.strided = name in STRIDED
        self.pad = nn.ConstantPad2d(1, -1.0) if self.strided else nn.Identity()
        self.conv = QuantConv2d(
            inputs,
            outputs,
            side,
            stride=1 + self.strided,
            bias=False,
            weight_quant=_weight_quantiser(bits),
        )
        self.norm = nn.BatchNorm2d(outputs, eps=NORM_EPSILON, momentum=None)
        last = name in (COARSE[-1], FINE[-1])
        self.sign = nn.Identity() if last else QuantIdentity(SignedBinaryActPerTensorConst)
        # Wider weights must start far enough from zero not to round to it.
        reach = _INITIAL_WEIGHT if bits == 1 else 1.0
        nn.init.uniform_(self.conv.weight, -reach, reach)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.sign(self.norm(self.conv(self.pad(inputs))))
        return outputs

    def norm_rows(self) -> list[Tensor]:
        """Scale, shift, mean and variance, in the model file's order."""
        norm = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        return [norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var]


class Bnn(nn.Module):
    """Images are floats of -1 and +1, shaped (n, planes, 48, 48)."""

    def __init__(self, architecture: Architecture, planes: int, classes: int) -> None:
        super().__init__()
        self.blocks = {
            name: BinaryConvolution(name, shape, architecture.bits(name))
            for name, shape in architecture.weight_shapes(planes, classes).items()
        }
        for name, block in self.blocks.items():
            self.add_module(name, block)

    @classmethod
    def of(cls, model: CanModel) -> "Bnn":
        """The model's network, ready for inference."""
        network = cls(model.architecture, model.encoding.planes, len(model.classes))
        for name, block in network.blocks.items():
            block.conv.weight.data.copy_(torch.tensor(latent(model.parameters[f"{name}.weight"])))
            for row, values in zip(
                block.norm_rows(), model.parameters[f"{name}.norm"], strict=True
            ):
                row.copy_(torch.tensor(values))
        return network.eval()

    def export(self) -> Parameters:
        parameters: dict[str, Any] = {}
        for name, block in self.blocks.items():
            weights = np.ascontiguousarray(block.conv.weight.numpy(force=True))
            parameters[f"{name}.weight"] = stored(weights)
            parameters[f"{name}.norm"] = torch.stack(block.norm_rows()).numpy(force=True)
        return parameters

    def trunk(self, images: Tensor) -> Tensor:
        return self._through(TRUNK, images)

    def coarse(self, features: Tensor) -> Tensor:
        """One logit an image. Zero and above is an alarm."""
        return self._through(COARSE, features).flatten()

    def fine(self, features: Tensor) -> Tensor:
        return self._through(FINE, features).flatten(1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(images)
        return self.coarse(features), self.fine(features)

    @torch.no_grad()
    def verdicts(self, images: Tensor) -> Tensor:
        """Class numbers, with the fine stage run only on alarm."""
        features = self.trunk(images)
        alarms = self.coarse(features) >= 0
        verdicts = torch.zeros_like(alarms, dtype=torch.int64)
        if alarms.any():
            verdicts[alarms] = self.fine(features[alarms]).argmax(1)
        return verdicts

    def _through(self, names: tuple[str, ...], values: Tensor) -> Tensor:
        for name in names:
            values = self.blocks[name](values)
        return values
