import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foundation.units import MILLISECOND, SECOND
from sim.can.frames import Frames
from sim.can.logs.write import write_log
from twins.can_ids.runtime.rules import VERDICTS, RuleDetector, learn_rules
from twins.scoring.logs.evaluation import detect_log
from twins.scoring.logs.watched import LogSource


def traffic(*senders):
    """Each sender is (ID, period in ms, first second, last second)."""
    times = [
        np.arange(start * SECOND, end * SECOND, period * MILLISECOND, np.int64) + can_id * 1000
        for can_id, period, start, end in senders
    ]
    frames = Frames.zeros(sum(map(len, times)))
    frames.time_ns[:] = np.concatenate(times)
    frames.can_id[:] = np.repeat([sender[0] for sender in senders], list(map(len, times)))
    return frames[np.argsort(frames.time_ns, kind="stable")]


def broken(lessons, frames):
    rows = RuleDetector().obey(learn_rules(lessons)).rows(frames, np.array([0, len(frames)]))
    return {VERDICTS[verdict] for verdict in np.unique(rows)} - {"normal"}


spans = st.tuples(st.sampled_from([10, 20, 100, 1000]), st.integers(0, 12), st.integers(1, 12))


@given(st.lists(st.tuples(st.integers(1, 4), spans), min_size=1, max_size=6))
def test_no_frame_of_the_lesson_breaks_the_rules(senders):
    frames = traffic(*((id, period, start, start + long) for id, (period, start, long) in senders))
    assert not broken([frames], frames)


def test_an_id_that_comes_and_goes_may_stay_away_but_a_steady_one_may_not():
    lesson = traffic((1, 10, 0, 30), (2, 10, 0, 30), (3, 10, 5, 8), (4, 10, 27, 30))
    assert not broken(
        [lesson], traffic((1, 10, 0, 90), (2, 10, 0, 90), (3, 10, 0, 1), (4, 10, 0, 1))
    )
    assert broken([lesson], traffic((1, 10, 0, 9), (2, 10, 0, 8.9))) == {"suspension"}


def test_a_pause_of_the_whole_bus_loosens_no_limit():
    lesson = traffic((1, 10, 0, 5), (2, 10, 0, 5), (1, 10, 60, 65), (2, 10, 60, 65))
    assert broken([lesson], traffic((1, 10, 0, 9), (2, 10, 0, 8.9))) == {"suspension"}


def test_the_rules_learn_from_every_normal_log(tmp_path):
    for name, ids in {"a": (1, 2), "b": (1, 3), "both": (1, 2, 3)}.items():
        write_log(tmp_path / f"{name}.log", traffic(*((id, 10, 0, 2) for id in ids)))
    both, normal = LogSource(tmp_path / "both.log"), [tmp_path / "a.log", tmp_path / "b.log"]
    assert detect_log(both, "rules", normal=normal)["alerts"] == 0
    assert detect_log(both, "rules", normal=normal[1:])["alerts"] == 1


@pytest.mark.parametrize("log", ["truck/normal", "leaf/d", "leaf/2019_reverse10m_stop"])
def test_a_real_drive_passes_the_rules_learnt_from_it(shared, log):
    path = shared / f"data/drives/{log}.log.gz"
    assert detect_log(LogSource(path), "rules", normal=[path])["alerts"] == 0
