"""Plain PyTorch: the trainer of users' own modules and of CUDA, and the fused one's reference."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from twins.learning.batches import class_weights, epoch_orders
from twins.learning.layers import CustomNetwork, FloatNetwork
from twins.learning.task import Recipe, Samples, Weights

_INFERENCE_BATCH = 1024


class Stack(nn.Module):
    """A `FloatNetwork` as ordinary PyTorch layers."""

    def __init__(self, network: FloatNetwork) -> None:
        super().__init__()
        self.time_steps = network.time_steps
        recurrent = {"gru": nn.GRU, "lstm": nn.LSTM}
        self.layers = nn.ModuleList(
            nn.Linear(inputs, layer.width)
            if layer.kind == "dense"
            else recurrent[layer.kind](inputs, layer.width, batch_first=True)
            for layer, inputs in network.layers()
        )
        self.dropouts = nn.ModuleList(nn.Dropout(layer.dropout) for layer in network.hidden)

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        if not isinstance(self.layers[0], nn.Linear):
            x = x.unflatten(1, (self.time_steps, -1))
        for index, dropout in enumerate(self.dropouts):
            layer = self.layers[index]
            if isinstance(layer, nn.Linear):
                x = layer(x).relu()
            else:
                x = layer(x)[0]
                if isinstance(self.layers[index + 1], nn.Linear):
                    x = x[:, -1]
            x = dropout(x)
        scores: Tensor = self.layers[-1](x)
        return scores


def flatten(module: nn.Module) -> Weights:
    """The module's floating-point state, buffers included, as one vector."""
    return torch.cat([tensor.reshape(-1).float() for tensor in _state(module)]).cpu().numpy()


def assign(module: nn.Module, weights: Weights) -> None:
    """The inverse of `flatten`."""
    state = _state(module)
    parts = torch.tensor(weights).split([tensor.numel() for tensor in state])
    for tensor, part in zip(state, parts, strict=True):
        tensor.copy_(part.view(tensor.shape))


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Run PyTorch on one thread from this seed, and leave the caller's state as it was."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def build(network: FloatNetwork | CustomNetwork, seed: int = 0) -> nn.Module:
    with repeatable(seed):
        if isinstance(network, FloatNetwork):
            return Stack(network)
        with network.plugin.blamed("when called with (steps, features, classes)"):
            module = network.build(network.steps, network.features, network.classes)
    if not isinstance(module, nn.Module):
        raise network.plugin.fault(f"made a {type(module).__name__}, not a Module")
    batch = 2, network.steps, network.features
    with torch.no_grad(), network.plugin.blamed(f"on windows of shape {batch}"):
        _forward(network, module.eval(), torch.zeros(batch))
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise network.plugin.fault("has no parameter to train")
    return module


def count_macs(network: CustomNetwork) -> int:
    """Multiply-accumulates in one sample's forward pass."""
    from torch.utils.flop_counter import FlopCounterMode

    module = build(network)
    counter = FlopCounterMode(display=False)
    with counter, torch.no_grad(), network.plugin.blamed("on a single window"):
        module(torch.zeros(1, network.steps, network.features))
    # The counter cannot see into fused recurrent kernels; every weight is used at least once.
    return max(int(counter.get_total_flops()) // 2, len(flatten(module)))


def train(
    network: FloatNetwork | CustomNetwork,
    weights: Weights,
    samples: Samples,
    recipe: Recipe,
    bf16: bool = False,
    device: str = "cpu",
) -> tuple[Weights, float]:
    """Adam from a fresh state. Returns the new weights and the last epoch's mean loss."""
    assert recipe.clip is None, "DP-SGD runs on the fused trainer"
    with _blamed(network, "in training"):
        module = build(network).to(device).train()
    assign(module, weights)
    labels = samples.y.astype(np.int64)
    x = torch.tensor(samples.x, dtype=torch.float32, device=device)
    y = torch.tensor(labels, device=device)
    weight = torch.tensor(class_weights(labels, network.classes, recipe.balance), device=device)
    start = [parameter.detach().clone() for parameter in module.parameters()]
    optimiser = torch.optim.Adam(module.parameters(), recipe.learning_rate, fused=True)
    # Batch normalisation cannot train on a batch of one.
    normalises = any(isinstance(part, nn.modules.batchnorm._BatchNorm) for part in module.modules())
    total = torch.zeros((), device=device)
    with repeatable(recipe.seed), _blamed(network, "in training"):
        for order in epoch_orders(len(y), recipe):
            total.zero_()
            for batch in torch.tensor(order, device=device).split(recipe.batch_size):
                if normalises and len(batch) == 1:
                    continue
                with torch.autocast(device, torch.bfloat16, enabled=bf16):
                    out = _forward(network, module, x[batch])
                loss = nn.functional.cross_entropy(out.float(), y[batch], weight, reduction="sum")
                optimiser.zero_grad()
                (loss / len(batch)).backward()
                if recipe.proximal_mu:
                    for parameter, first in zip(module.parameters(), start, strict=True):
                        if parameter.grad is not None:
                            parameter.grad.add_(
                                parameter.detach() - first, alpha=recipe.proximal_mu
                            )
                optimiser.step()
                total += loss.detach()
    return flatten(module), total.item() / len(y)


def scores(
    network: FloatNetwork | CustomNetwork, weights: Weights, x: NDArray[np.float32]
) -> NDArray[np.float32]:
    module = _for_inference(network)
    assign(module, weights)
    with repeatable(0), torch.no_grad(), _blamed(network, "in judging windows"):
        batches = torch.tensor(x, dtype=torch.float32).split(_INFERENCE_BATCH)
        return torch.cat([_forward(network, module, batch) for batch in batches]).numpy()


def _forward(network: FloatNetwork | CustomNetwork, module: nn.Module, x: Tensor) -> Tensor:
    out: Tensor = module(x)
    found = tuple(out.shape) if isinstance(out, Tensor) else f"a {type(out).__name__}"
    if isinstance(network, CustomNetwork) and found != (len(x), network.classes):
        cause = f"gives {found} for {len(x)} samples of {network.classes} classes"
        raise network.plugin.fault(f"{cause}; it must give one score a class")
    return out


def _blamed(network: FloatNetwork | CustomNetwork, doing: str) -> AbstractContextManager[None]:
    return network.plugin.blamed(doing) if isinstance(network, CustomNetwork) else nullcontext()


@lru_cache(maxsize=4)
def _for_inference(network: FloatNetwork | CustomNetwork) -> nn.Module:
    return build(network).eval()


def _state(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
