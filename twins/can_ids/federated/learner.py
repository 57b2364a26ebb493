"""How one twin trains the binarised network on its own windows.

Batch statistics would depend on the attacks that a twin happens to hold, and their average would
suit nobody. Attack-free traffic is the same in every car of a model, so each layer is centred on
that alone, and only its spread is the batch's. The federated vector holds the real-valued
weights and the normalisation, with each mean as an offset from that centre.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from twins.can_ids.encoding import SIDE, Rows, pixels
from twins.can_ids.layers import Architecture
from twins.can_ids.model import CanModel
from twins.can_ids.network import Bnn
from twins.can_ids.runtime.engine import Engine
from twins.learning.eager import assign, flatten, repeatable
from twins.learning.task import Recipe, Samples, Weights

_PER_CHANNEL = (0, 2, 3)
_CENTRING_WINDOWS = 3  # of each drive
_STRIDE = 7
_MOST_ALARMS_WEIGHED = 256
# Silencing the very last alarms can cost a whole class of attack.
_FALSE_ALARM_SHARE = 1e-3
_HEAD_START = 0.7  # Half-way to the attacks, which a batch puts √2 from the centre.


@dataclass(frozen=True)
class CanLearner:
    start: CanModel
    tuning: bool
    """Whether `start` is trained. Only its heads learn then, as in the paper's coarse stage."""
    reference: Rows
    """Attack-free test drives, (drives, frames, planes). A finished model is centred on their
    first windows, and calibrated on the whole."""
    false_alarm_cost: float

    def initial_weights(self) -> Weights:
        network = self._loaded(flatten(Bnn.of(self.start)))
        if not self.tuning:
            # Centring gives normal traffic these logits, which must start on its side.
            network.blocks["fc3"].norm.bias.data.fill_(-_HEAD_START)
            network.blocks["fc1"].norm.bias.data[0] = _HEAD_START
            return flatten(network)
        centres = {}
        self._visit(network, lambda norm, centre: centres.update({norm: centre}))
        for norm, centre in centres.items():
            _mean(norm).sub_(centre)
        return flatten(network)

    def model(self, weights: Weights) -> CanModel:
        network = self._loaded(weights)
        self._visit(network, lambda norm, centre: _mean(norm).add_(centre))
        network.blocks["fc1"].norm.bias.data[0] += self._false_lead(network)
        return replace(self.start, parameters=network.export())

    def classify(self, weights: Weights, x: Rows) -> NDArray[np.intp]:
        return Engine(replace(self.model(weights), unknown=None), 1).classify(x).astype(np.intp)

    def train(self, weights: Weights, samples: Samples, recipe: Recipe) -> tuple[Weights, float]:
        """The first half of every batch is normal, and the second attacks."""
        normal, attacks = np.flatnonzero(samples.y == 0), np.flatnonzero(samples.y)
        if not (len(normal) and len(attacks)):
            return weights, 0.0
        rng, half = np.random.default_rng(recipe.seed), -(-recipe.batch_size // 2)
        chance = 1 / np.bincount(samples.y)[samples.y[attacks]] ** recipe.balance
        size = recipe.epochs, -(-len(samples) // recipe.batch_size), half
        drawn = rng.choice(normal, size), rng.choice(attacks, size, p=chance / chance.sum())

        variances: dict[nn.Module, Tensor] = {}

        def centred(norm: nn.Module, sums: Tensor) -> Tensor:
            sums = sums - sums[:half].mean(_PER_CHANNEL, keepdim=True)
            if self.tuning:
                return sums
            # A gradient through the spread would never turn round an output of the wrong sign.
            variance = sums.detach().square().mean(_PER_CHANNEL) + 1
            variances[norm] = (variances.get(norm, variance) + variance) / 2
            return sums * torch.sqrt(_variance(norm) / variance)[:, None, None]

        network = self._loaded(weights)
        optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
        with repeatable(recipe.seed), _before_each_norm(network, centred):
            for epoch in np.concatenate(drawn, axis=2):
                losses = []
                for batch in epoch:
                    loss = self._loss(network, samples.x[batch], torch.tensor(samples.y[batch]))
                    optimiser.zero_grad()
                    loss.backward()
                    optimiser.step()
                    for block in network.blocks.values():
                        block.conv.weight.data.clamp_(-1, 1)
                    losses.append(loss.item())
        for norm, variance in variances.items():
            _variance(norm).copy_(variance)
        return flatten(network), float(np.mean(losses))

    def _loss(self, network: Bnn, windows: Rows, labels: Tensor) -> Tensor:
        with torch.set_grad_enabled(not self.tuning):
            features = network.trunk(_images(windows))
        attack = labels > 0
        cost = torch.where(attack, 1.0, self.false_alarm_cost)
        alarms = network.coarse(features)
        coarse = F.binary_cross_entropy_with_logits(alarms, attack.float(), cost / cost.mean())
        return coarse + F.cross_entropy(network.fine(features), labels)

    def _false_lead(self, network: Bnn) -> float:
        """By how much `normal` must gain for the test drives to pass with hardly an alarm.

        A few twins meet too few ECU phases to learn that. The fine stage takes the correction,
        as the coarse head's sum is often at its ceiling on false alarms too.
        """
        drives, frames, planes = self.reference.shape
        rows = self.reference.reshape(-1, planes)
        within = np.arange(0, frames - SIDE + 1, _STRIDE)
        starts = np.add.outer(frames * np.arange(drives), within).ravel()
        engine = Engine(replace(self.start, parameters=network.export(), unknown=None), 1)
        alarmed = starts[engine.classify(rows, starts) > 0]
        tolerated = _FALSE_ALARM_SHARE * len(starts)
        if len(alarmed) <= tolerated:
            return 0.0
        some = alarmed[:: -(-len(alarmed) // _MOST_ALARMS_WEIGHED)]
        with repeatable(0), torch.no_grad():
            scores = network.fine(network.trunk(_images(rows[some[:, None] + np.arange(SIDE)])))
        leads = scores[:, 1:].amax(dim=1) - scores[:, 0]
        return float(leads.quantile(1 - tolerated / len(alarmed)))

    def _visit(self, network: Bnn, visit: Callable[[nn.Module, Tensor], object]) -> None:
        """Show each normalisation, first to last, its layer's mean sum on the reference."""

        def measure(norm: nn.Module, sums: Tensor) -> Tensor:
            visit(norm, sums.mean(_PER_CHANNEL))
            return sums

        with repeatable(0), torch.no_grad(), _before_each_norm(network, measure):
            first = self.reference[:, : _CENTRING_WINDOWS * SIDE]
            network(_images(first.reshape(-1, SIDE, first.shape[-1])))

    def _loaded(self, weights: Weights) -> Bnn:
        start = self.start
        network = _network(start.architecture, start.encoding.planes, len(start.classes))
        assign(network, weights)
        return network


@lru_cache(maxsize=2)
def _network(architecture: Architecture, planes: int, classes: int) -> Bnn:
    """Brevitas is slow to build one, and `assign` resets all that matters."""
    return Bnn(architecture, planes, classes).eval()


@contextmanager
def _before_each_norm(
    network: Bnn, change: Callable[[nn.Module, Tensor], Tensor]
) -> Iterator[None]:
    with ExitStack() as hooks:
        for block in network.blocks.values():
            hook = block.norm.register_forward_pre_hook(lambda norm, sums: change(norm, *sums))
            hooks.enter_context(hook)
        yield


def _mean(norm: nn.Module) -> Tensor:
    return norm.get_buffer("running_mean")


def _variance(norm: nn.Module) -> Tensor:
    return norm.get_buffer("running_var")


def _images(windows: Rows) -> Tensor:
    return torch.from_numpy(pixels(windows)).float().contiguous(memory_format=torch.channels_last)
