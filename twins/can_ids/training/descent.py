"""Gradient steps on the network, and the batch statistics that it then runs with."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from twins.can_ids.encoding import Rows, pixels
from twins.can_ids.network import Bnn
from twins.can_ids.training import fast_forward

NORM_WINDOWS = 2048
_NORM_BATCH = 256


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def cosine(rate: float, done: float) -> float:
    return rate * (1 + math.cos(math.pi * done)) / 2


class Descent:
    """Adam on both stages. The coarse head follows the trunk, and sends it no gradient."""

    def __init__(self, network: Bnn) -> None:
        self.network = network
        self._device = network.blocks["conv1"].conv.weight.device
        self.optimiser = torch.optim.Adam(network.parameters(), fused=True)

    def step(self, windows: Rows, labels: NDArray[np.uint8], rate: float) -> None:
        features = fast_forward.trunk(self.network, windows)
        wanted = torch.tensor(labels, dtype=torch.int64, device=self._device)
        loss = F.cross_entropy(fast_forward.fine(self.network, features), wanted)
        self._apply(loss + self._coarse_loss(features.detach(), wanted), rate)

    def step_coarse(self, features: Tensor, labels: NDArray[np.uint8], rate: float) -> None:
        """Only the coarse head learns, from `fast_forward.trunk`'s features."""
        wanted = torch.tensor(labels, device=self._device)
        self._apply(self._coarse_loss(features, wanted), rate)

    def _coarse_loss(self, features: Tensor, labels: Tensor) -> Tensor:
        logits = fast_forward.coarse(self.network, features)
        return F.binary_cross_entropy_with_logits(logits, (labels > 0).float())

    def _apply(self, loss: Tensor, rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        for block in self.network.blocks.values():
            block.conv.weight.data.clamp_(-1, 1)


@torch.no_grad()
def recalibrate_norms(network: Bnn, windows: Rows, layers: tuple[str, ...] | None = None) -> None:
    """Measure the batch statistics of `layers`, by default all, and make ready for inference.

    Running averages would lag: one flipped weight moves a binary layer's mean by a whole step.
    """
    network.eval()
    for name in layers or network.blocks:
        network.blocks[name].norm.train().reset_running_stats()
    device = network.blocks["conv1"].conv.weight.device
    for batch in np.array_split(windows, max(1, len(windows) // _NORM_BATCH)):
        images = torch.from_numpy(pixels(batch)).to(device, torch.float32)
        network(images.contiguous(memory_format=torch.channels_last))
    network.eval()
