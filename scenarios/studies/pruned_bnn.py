"""The pruned-BNN paper's experiments, by its own method: plain images and no training aids."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from foundation.errors import InputError
from foundation.randomness import stream
from foundation.report import Findings
from scenarios.studies.pruned_bnn_paper import DATA_SETS, DataSet
from scenarios.studies.pruned_bnn_tables import sections
from scenarios.training.can import read_setup
from twins.can_ids.encoding import SIDE
from twins.can_ids.layers import PAPER_CHANNELS
from twins.can_ids.recipe import CanTraining, Pruning
from twins.can_ids.training.checkpoints import Checkpoints
from twins.can_ids.training.evaluation import fine_accuracy
from twins.can_ids.training.fitting import TrainingContext, fit
from twins.can_ids.training.heads import fit_heads
from twins.can_ids.training.pipeline import untrained
from twins.can_ids.training.pruning import RATIOS, accuracy_without, prune_channels
from twins.can_ids.training.recorded import Logs
from twins.can_ids.training.report import scores
from twins.can_ids.training.simulated import Drives
from twins.can_ids.training.sources import DataSource
from twins.can_ids.training.splits import Splits
from twins.can_ids.training.windows import LabelledWindows

_SEED = 1
_LEAKY_SHARE = 0.2


@dataclass(frozen=True)
class _Scale:
    recipe: dict[str, Any]
    pruning: dict[str, Any]
    most_windows: int
    """Simulated, and counted without overlap."""
    description: str


_SCALES = {
    "quick": _Scale(
        {
            "channels": tuple(count // 2 for count in PAPER_CHANNELS),
            "shown": 60_000,
            "held_out": 10_000,
        },
        # The paper's tolerance would be one validation window, which is chance.
        {"shown": 30_000, "iterations": 3, "tolerance": 0.0005},
        most_windows=30_000,
        description="quick scale: half the paper's channels, 60,000 windows shown, "
        "and a pruning tolerance of 0.05 points",
    ),
    "full": _Scale(
        {"epochs": 50},
        {"epochs": 20},
        most_windows=400_000,
        description="full scale: the paper's channels, 50 epochs and tolerance of 0.01 points",
    ),
}


def study(
    scale: Literal["quick", "full"],
    data: Path | None,
    folder: Path,
    progress: Callable[[str], None],
) -> Findings:
    chosen = [each for each in DATA_SETS if data is None or each.logs_in(data)]
    if not chosen:
        raise InputError(
            "holds no file of the three data sets under its published name, such as "
            "DoS_dataset.csv, Flooding_dataset_Spark.txt or Pre_train_D_1.csv",
            data,
        )
    results = {
        each.name: _experiment(each, _SCALES[scale], data, Checkpoints(folder / "work"), progress)
        for each in chosen
    }
    origin = "Simulated cars" if data is None else f"Real logs from {data.name}"
    note = f"{origin}, at {_SCALES[scale].description}."
    figures = {"scale": scale, "data": "simulated" if data is None else "real", "sets": results}
    return Findings("Pruned binarised networks for CAN", sections(chosen, results, note), figures)


def _experiment(
    paper: DataSet,
    scale: _Scale,
    data: Path | None,
    checkpoints: Checkpoints,
    progress: Callable[[str], None],
) -> dict[str, Any]:
    recipe = CanTraining(
        image="paper",
        shift=paper.shift,
        shuffle=0,
        revisit=0,
        absent=0,
        false_alarm_cost=1,
        pruning=Pruning(
            layers=4, narrowest=1, renormalise=False, retries=0, both_stages=False, **scale.pruning
        ),
        **scale.recipe,
    )
    progress(f"{paper.name}: cutting windows")
    source = _source(paper, recipe, data)
    encoding, classes = source.encoding(), source.classes
    if isinstance(source, Drives):
        # The data sets hold attacks at their own rates, so these drives do too.
        count = min(paper.windows[0], scale.most_windows) * SIDE // paper.shift
        splits = Splits(
            source.windows(encoding, classes, "training", count, paper.shift),
            source.windows(encoding, classes, "validation", recipe.held_out),
            source.windows(encoding, classes, "test", recipe.held_out),
        )
    else:
        splits = source.splits(encoding, classes)

    def context_for(windows: LabelledWindows) -> TrainingContext:
        return TrainingContext(
            replace(splits, training=windows),
            recipe,
            _SEED,
            checkpoints,
            lambda text: progress(f"{paper.name}: {text}"),
        )

    # The paper's test windows are a random fifth of the overlapping ones.
    overlapping = splits.training.distinct()
    leaked = stream(_SEED, "leak").random(len(overlapping)) < _LEAKY_SHARE
    apart = splits.training[:: SIDE // paper.shift].distinct()
    start = untrained(encoding, classes, recipe, _SEED)
    context = context_for(overlapping[~leaked])
    plain = fit(
        start,
        context_for(apart.sample(round(len(apart) * (1 - _LEAKY_SHARE)), stream(_SEED, "apart"))),
    )
    original = fit(start, context)
    pruned, cuts = prune_channels(original, context)
    return {
        "windows": [len(apart), len(overlapping)],
        "accuracy_without_overlap": fine_accuracy(plain, splits.test),
        "accuracy": fine_accuracy(original, splits.test),
        "leaky_accuracy": fine_accuracy(original, overlapping[leaked]),
        "sensitivity": [
            [accuracy_without(original, layer, ratio, context) for ratio in (0.0, *RATIOS)]
            for layer in range(recipe.pruning.layers)
        ],
        "cuts": [vars(cut) for cut in cuts],
        "pruned_accuracy": fine_accuracy(pruned, splits.test),
        "two_stage": scores(fit_heads(pruned, context), splits.test),
    }


def _source(paper: DataSet, recipe: CanTraining, data: Path | None) -> DataSource:
    if data is not None:
        return Logs(paper.logs_in(data), recipe)
    drives = read_setup([paper.scenario]).source
    assert isinstance(drives, Drives)
    return replace(drives, recipe=recipe.model_copy(update={"classes": drives.recipe.classes}))
