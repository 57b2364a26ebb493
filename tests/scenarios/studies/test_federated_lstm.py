import json
import math
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from scenarios.studies import federated_lstm
from scenarios.studies.federated_lstm_experiments import (
    SCALES,
    Experiment,
    ExperimentRunner,
    Noise,
    Scale,
)
from tests.commands.test_train_beacons import write_messages
from twins.learning.executor import InlineExecutor

TINY = Scale(0, 1, {"clients": 2, "senders_per_class": 5, "rounds": 4, "local_epochs": 1})


@pytest.fixture
def data(tmp_path):
    return Path(write_messages(tmp_path / "messages.csv"))


def test_an_interrupted_experiment_resumes_to_the_same_result(data, tmp_path):
    experiment, lines = Experiment("mlp-2hl", "robust", 1), []
    whole = ExperimentRunner(TINY, data, tmp_path / "whole", lambda line: None).result(
        experiment, InlineExecutor()
    )

    def interrupt(line):
        if "round 2" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ExperimentRunner(TINY, data, tmp_path / "cut", interrupt).result(
            experiment, InlineExecutor()
        )
    resumed = ExperimentRunner(TINY, data, tmp_path / "cut", lines.append)
    assert resumed.result(experiment, InlineExecutor()) == resumed.result(experiment, None) == whole
    assert len(lines) == 2


def test_the_report_has_every_table_and_figure_and_earns_no_epsilon(data, tmp_path, monkeypatch):
    one_step = Scale(0, 1, TINY.settings | {"rounds": 1})
    monkeypatch.setitem(SCALES, "quick", one_step)
    monkeypatch.setattr(federated_lstm, "open_executor", lambda kind: nullcontext(InlineExecutor()))
    report = federated_lstm.study("quick", data, tmp_path, lambda line: None)
    titles = [section.title.partition(":")[0] for section in report.sections[1:]]
    tables = [f"Table {number}" for number in (*range(6, 10), *range(11, 19))]
    assert titles == tables + [f"Figure {number}" for number in range(7, 14)]
    figures = json.loads(json.dumps(report.figures, allow_nan=False))
    assert len(figures["tables"]) == 108
    assert {point["epsilon"] for point in figures["noise"]} == {None}


@pytest.mark.parametrize(
    ("delta", "deviation"), [(None, math.sqrt(2)), (1e-3, math.sqrt(2 * math.log(2000)))]
)
def test_the_papers_noise_follows_the_largest_change(delta, deviation):
    before, after = np.zeros((2, 50_000), np.float32)
    after[0], after[1] = 0.02, -0.01
    noisy = Noise(2, delta).add(before, after, np.random.default_rng(0))
    assert noisy.std() == pytest.approx(0.02 / 2 * deviation, rel=0.03)
