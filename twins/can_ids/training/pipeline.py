"""From a source of data to a finished model: the story of `train can` and of `prune`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from foundation.errors import InputError
from foundation.randomness import stream_key
from twins.can_ids.encoder import known_rows
from twins.can_ids.encoding import Encoding
from twins.can_ids.layers import Architecture
from twins.can_ids.model import CanModel
from twins.can_ids.network import Bnn
from twins.can_ids.recipe import CanTraining
from twins.can_ids.training.checkpoints import Checkpoints
from twins.can_ids.training.fitting import TrainingContext, fit
from twins.can_ids.training.heads import fit_heads
from twins.can_ids.training.pruning import Cut, prune_channels
from twins.can_ids.training.sources import DataSource
from twins.can_ids.training.windows import LabelledWindows


def prepare(
    source: DataSource,
    encoding: Encoding,
    classes: Sequence[str],
    recipe: CanTraining,
    seed: int,
    checkpoints: Checkpoints,
    progress: Callable[[str], None],
) -> TrainingContext:
    """Cut the windows, and keep for training those that are distinct and show their class."""
    if len(classes) < 2:
        raise InputError("there is no attack to learn: give CAN attacks, or logs that hold some")
    if set(classes) != set(source.classes):
        raise InputError(
            f"the model's classes are {', '.join(classes)}, "
            f"but the data has {', '.join(source.classes)}"
        )
    progress("cutting windows")
    splits = source.splits(encoding, classes)
    training = informative(splits.training, encoding, recipe.faintest).distinct()
    if encoding.habits is not None and not recipe.aftermath:
        training, validation = (
            windows[windows.calm | (windows.labels > 0)]
            for windows in (training, splits.validation)
        )
        splits = replace(splits, validation=validation)
    counts = np.bincount(training.labels, minlength=len(classes))
    if not counts.all():
        raise InputError(
            f"no training window shows {classes[int(counts.argmin())]!r}. Give more of it; "
            "for a sparse attack, or one that leaves IDs alone, set can_training.image=plus"
        )
    progress(", ".join(f"{count:,} {name}" for name, count in zip(classes, counts, strict=True)))
    return TrainingContext(replace(splits, training=training), recipe, seed, checkpoints, progress)


def informative(windows: LabelledWindows, encoding: Encoding, faintest: int) -> LabelledWindows:
    """Without the attack windows that look normal, which could only teach false alarms."""
    if encoding.habits is None:
        shows = windows.attack_frames >= faintest
    else:
        shows = np.bitwise_or.reduce(windows.columns()[:, 1:], axis=1) > 0
    shows |= windows.holding_other_than(known_rows(encoding))
    return windows[(windows.labels == 0) | shows]


def untrained(
    encoding: Encoding, classes: Sequence[str], recipe: CanTraining, seed: int
) -> CanModel:
    architecture = Architecture(recipe.channels, recipe.hidden, recipe.coarse_bits)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(stream_key(seed, "initial weights"))
        network = Bnn(architecture, encoding.planes, len(classes))
    return CanModel(architecture, tuple(classes), encoding, network.export())


def train(
    source: DataSource,
    recipe: CanTraining,
    seed: int,
    checkpoints: Checkpoints,
    progress: Callable[[str], None],
) -> tuple[CanModel, TrainingContext]:
    progress("learning the car's IDs")
    encoding = source.encoding()
    context = prepare(source, encoding, source.classes, recipe, seed, checkpoints, progress)
    model = fit_heads(fit(untrained(encoding, source.classes, recipe, seed), context), context)
    settings = recipe.model_dump(mode="json", exclude={"pruning"})
    return replace(model, recipe={**source.origin, "seed": seed, "training": settings}), context


def prune(
    model: CanModel,
    source: DataSource,
    recipe: CanTraining,
    seed: int,
    checkpoints: Checkpoints,
    progress: Callable[[str], None],
) -> tuple[CanModel, list[Cut], TrainingContext]:
    """The model itself is returned if no cut stays within the tolerance."""
    context = prepare(source, model.encoding, model.classes, recipe, seed, checkpoints, progress)
    pruned, cuts = prune_channels(model, context)
    if pruned is model:
        return model, cuts, context
    pruning = {**source.origin, "seed": seed, **recipe.pruning.model_dump(mode="json")}
    if not recipe.pruning.both_stages:
        pruned = fit_heads(pruned, context)
    return replace(pruned, recipe={**model.recipe, "pruning": pruning}), cuts, context
