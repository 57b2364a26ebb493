import numpy as np
import pytest

from sim.can.frames import Label
from sim.can.outages import Outages
from twins.can_ids.runtime.windows import Cutter
from twins.scoring.window_truth import FrameTruth, window_truth


@pytest.mark.parametrize("shift", [1, 7, 24, 48])
def test_batches_give_the_windows_of_the_whole_streams(shift):
    rng = np.random.default_rng(shift)
    cutter, whole, found = Cutter(3, shift), [[], [], []], [[], [], []]
    for _ in range(25):
        sizes = rng.choice([0, 1, 20, 47, 48, 130], 3)
        offsets = np.append(0, np.cumsum(sizes))
        values = rng.integers(0, 2**40, (sizes.sum(), 3))
        small = values[:, 0].astype(np.uint8)
        stream, first, newest, columns = cutter.cut(offsets, {"wide": values, "small": small})
        assert np.array_equal(columns["wide"][:, 0] % 256, columns["small"])
        assert np.array_equal(columns["wide"][first + 47], values[newest])
        for owner in range(3):
            whole[owner] += values[offsets[owner] : offsets[owner + 1]].tolist()
        for owner, start in zip(stream, first, strict=True):
            found[owner].append(columns["wide"][start : start + 48].tolist())
    for frames, windows in zip(whole, found, strict=True):
        assert windows == [frames[at : at + 48] for at in range(0, len(frames) - 47, shift)]


def test_a_window_is_an_attack_if_it_holds_an_injected_frame_or_overlaps_an_outage():
    labels = np.zeros(60, np.uint8)
    labels[[9, 10, 35, 55]] = Label.DOS, Label.SPOOF, Label.UNLABELLED, Label.FUZZY
    first = np.arange(0, 60, 10)
    outages = Outages.from_rows(
        np.array([[1, 4900, 5200, Label.SUSPENSION, 0], [0, 4000, 6000, Label.BUS_OFF, 1]])
    )
    stream = np.array([0, 0, 0, 0, 1, 1])
    truth = window_truth(FrameTruth(np.arange(60) * 100, labels), stream, first, first + 9, outages)
    assert [Label(label).name for label in truth.label] == [
        "DOS", "SPOOF", "NORMAL", "UNLABELLED", "SUSPENSION", "FUZZY",
    ]  # fmt: skip
    assert truth.attacked_ns[[0, 1, 4, 5]].tolist() == [900, 1000, 4900, 5500]
