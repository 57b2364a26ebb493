import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import precision_recall_fscore_support

from commands.prune import prune
from commands.train_can import train_can
from foundation.errors import InputError
from scenarios.training.can import read_setup
from tests.twins.can_ids.random_models import random_model, random_windows
from twins.can_ids.encoding import pixels
from twins.can_ids.layers import COARSE, latent, with_alarm_threshold
from twins.can_ids.model import load_model, save_model
from twins.can_ids.network import Bnn
from twins.can_ids.runtime.engine import Engine
from twins.can_ids.training import fitting, pipeline, pruning
from twins.can_ids.training.checkpoints import Checkpoints
from twins.can_ids.training.evaluation import confusion, threshold_curve
from twins.can_ids.training.heads import fit_coarse, fit_unknown
from twins.can_ids.training.report import scores

SMALL = [
    f"can_training.{setting}"
    for setting in (
        "channels=[8,8,8,8,16]",
        "hidden=8",
        "shown=2500",
        "batch=32",
        "pruning.shown=1500",
        "pruning.iterations=1",
        "pruning.narrowest=7",
    )
]


@pytest.fixture(scope="module")
def trained(flooded_log):
    setup = read_setup([f"dos={flooded_log}"], SMALL)
    return pipeline.train(setup.source, setup.recipe, 0, Checkpoints(None), lambda _: None)


def test_a_flood_is_learned_and_scored_as_scikit_learn_would(trained):
    model, context = trained
    test = context.splits.test
    figures = scores(model, test)
    assert figures["accuracy"] > 0.95 and figures["rules"]["recall"] == 1
    verdicts = Engine(model).classify(test.images())
    expected = precision_recall_fscore_support(test.labels, verdicts)
    for key, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert [each[key] for each in figures["classes"].values()] == pytest.approx(values)


def test_the_threshold_curve_is_what_each_threshold_gives(trained):
    model, context = trained
    for point in threshold_curve(model, context.splits.training):
        parameters = with_alarm_threshold(model.architecture, model.parameters, point.threshold)
        counts = confusion(replace(model, parameters=parameters), context.splits.training)
        assert (point.false_alarms, point.missed) == (counts[0, 1], counts[1, 0])
        assert point.errors == counts.sum() - counts.trace()


def test_only_the_coarse_head_changes_once_the_trunk_is_frozen(trained):
    model, context = trained
    after = fit_coarse(model, context).parameters
    changed = {name for name in after if not np.array_equal(after[name], model.parameters[name])}
    assert {name.split(".")[0] for name in changed} == set(COARSE)


def test_the_unknown_head_watches_what_normal_traffic_never_sets(trained):
    model, context = trained
    splits = replace(
        context.splits,
        **{
            name: replace(windows, calm=windows.labels == 0)
            for name, windows in vars(context.splits).items()
        },
    )
    head = fit_unknown(splits, np.random.default_rng(0))
    blind = with_alarm_threshold(model.architecture, model.parameters, 100)
    counts = confusion(replace(model, parameters=blind, unknown=head), splits.test)
    assert counts[0, 1:].sum() == counts[1, :2].sum() == 0 < counts[1, 2]


def test_resumed_training_ends_as_unbroken_training_does(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_LEG_WINDOWS", 200)
    model, context = trained
    context = replace(context, recipe=context.recipe.model_copy(update={"shown": 600}))
    unbroken = fitting.fit(model, context)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitting.fit(model, replace(context, checkpoints=Checkpoints(tmp_path), progress=interrupt))
    said = []
    resumed = fitting.fit(
        model, replace(context, checkpoints=Checkpoints(tmp_path), progress=said.append)
    )
    assert said[0] == "resumed after leg 1 of 3"
    np.testing.assert_equal(resumed.parameters, unbroken.parameters)
    fitting.fit(
        model, replace(context, seed=1, checkpoints=Checkpoints(tmp_path), progress=said.append)
    )
    assert said[3].startswith("leg 1 of 3")


def test_importance_is_the_cosine_between_real_and_binary_filters():
    model = random_model(2)
    real = torch.tensor(latent(model.parameters["conv3.weight"])).transpose(0, 1).flatten(1)
    expected = torch.cosine_similarity(real, real.sign())
    assert pruning.importance(model, 1) == pytest.approx(expected.numpy(), abs=1e-6)


def test_a_cut_drops_the_least_important_channels_from_both_sides():
    model = random_model(3, (6, 6, 6, 6, 6))
    cut = pruning.narrowed(model, (6, 6, 4, 6, 6))
    kept = np.sort(pruning.importance(model, 2).argsort()[2:])
    images = torch.from_numpy(pixels(random_windows(0, 4))).float()
    assert torch.equal(Bnn.of(cut).trunk(images), Bnn.of(model).trunk(images)[:, kept])
    for reader in ("conv4.weight", "fc2.weight"):
        assert np.array_equal(cut.parameters[reader], model.parameters[reader][:, kept])


def test_a_cut_that_loses_accuracy_is_not_kept(trained, monkeypatch):
    model, context = trained
    monkeypatch.setattr(pruning, "next_channels", lambda *_: (1, 1, 1, 1, 1))
    monkeypatch.setattr(pruning, "fit", lambda model, _: model)
    monkeypatch.setattr(pruning, "fit_heads", lambda model, _: model)
    kept, cuts = pruning.prune_channels(model, context)
    assert kept is model and [cut.kept for cut in cuts] == [True, False, False]
    assert cuts[2].channels == (3, 3, 3, 3, 4)


def test_the_commands_write_models_and_overwrite_nothing(trained, flooded_log, tmp_path, capsys):
    inputs, first, second = [f"dos={flooded_log}"], *(tmp_path / f"{n}.safetensors" for n in "ab")
    brief = [*SMALL, "can_training.shown=200", "can_training.coarse_bits=2"]
    train_can(inputs, first, plus=True, overrides=brief, page=tmp_path / "a.html")
    assert "per driving hour" in capsys.readouterr().out
    assert load_model(first).encoding.planes == 3 and load_model(first).trunk[0].bits == 2
    with pytest.raises(InputError, match="already exists"):
        train_can(inputs, first)

    save_model(trained[0], first)
    lenient = ["can_training.pruning.tolerance=0.05", "can_training.pruning.threshold=0.5"]
    prune(str(first), inputs, second, overrides=[*SMALL, *lenient], as_json=True)
    figures = json.loads(capsys.readouterr().out)
    assert figures["weights_removed"] > 0 and figures["pruned"]["accuracy"] > 0.9
    assert load_model(second).weight_count() == figures["pruned"]["weights"]
    assert {path.name for path in tmp_path.iterdir()} == {first.name, second.name, "a.html"}
    with pytest.raises(InputError, match="the model's classes are normal, dos"):
        prune(str(first), [f"fuzzy={flooded_log}"], second, force=True)
