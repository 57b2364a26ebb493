import numpy as np
import pytest

from foundation.errors import InputError
from scenarios.training.can import read_setup
from sim.can.frames import EXTENDED, Frames, Label
from sim.can.logs.write import write_log
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import Encoding
from twins.can_ids.recipe import CanTraining
from twins.can_ids.training.pipeline import informative
from twins.can_ids.training.recorded import LabelledLog, Logs
from twins.can_ids.training.traffic_profile import TrafficProfile
from twins.can_ids.training.windows import Spool

MS = 1_000_000
ENCODING = Encoding(np.arange(8, dtype=np.uint32))


def cycle(count, ids=8):
    frames = Frames.zeros(count)
    frames.can_id[:], frames.time_ns[:] = np.arange(count) % ids, np.arange(count) * MS
    return frames


def test_windows_slide_within_pieces_and_take_the_label_of_any_attack_frame():
    spool, classes = Spool(1, 20), np.zeros(100, np.uint8)
    classes[67:69] = 2
    for _ in range(2):
        spool.add(cycle(100), classes, Encoder(ENCODING))
    windows = spool.windows()
    assert windows.starts.tolist() == [0, 20, 40, 100, 120, 140]
    assert windows.labels.tolist() == [0, 2, 2] * 2
    assert windows.attack_frames.tolist() == [0, 1, 2] * 2
    assert windows.step_ns == pytest.approx(20 * MS, rel=0.02)
    assert windows.distinct().starts.tolist() == [0, 20, 40]


def test_faint_attacks_are_kept_only_if_an_id_is_foreign():
    frames, classes = cycle(4 * 48), np.zeros(4 * 48, np.uint8)
    classes[[50, 100, 150, 151, 152]] = 1
    frames.can_id[100] = 0x7FF
    spool = Spool(1, 48)
    spool.add(frames, classes, Encoder(ENCODING))
    assert informative(spool.windows(), ENCODING, faintest=3).starts.tolist() == [0, 96, 144]


def test_the_profile_learns_from_normal_frames_only():
    frames = cycle(4000, ids=4)
    frames.data[:, 0] = np.arange(4000) // 4
    frames.can_id[2000], frames.label[2000] = 0x123, Label.FUZZY
    frames.data[2001, 1], frames.label[2001] = 99, Label.SPOOF
    profile = TrafficProfile()
    profile.add(frames)
    encoding = profile.encoding("plus")
    assert encoding.known_ids.tolist() == [0, 1, 2, 3] and encoding.digits == "hex"
    assert encoding.periods_ns.tolist() == encoding.habits.shortest_gap_ns.tolist() == [4 * MS] * 4
    assert not encoding.habits.highest[:, 1].any()
    assert encoding.habits.longest_run[0, :2].tolist() == [3, 0]
    assert not Encoder(encoding).rows(frames[:2000])[:, 1:].any()
    frames.flags[0] = EXTENDED
    profile.add(frames)
    assert profile.encoding("paper").digits == "extended"


def test_no_frame_of_a_log_is_in_two_splits(tmp_path):
    frames = cycle(2040, ids=2040)
    frames.label[::7] = Label.DOS
    write_log(tmp_path / "log.csv", frames, format="car-hacking")
    logs = Logs([LabelledLog(tmp_path / "log.csv", "flood")], CanTraining(shift=1))
    assert logs.classes == ("normal", "flood")
    splits = logs.splits(Encoding(logs.encoding().known_ids), logs.classes)
    training, validation, test = (set(each.images().ravel()) for each in vars(splits).values())
    # Of 42 whole windows, the tenths numbered 3, 6 and 8 are held out.
    trained = [at for at in range(42 * 48) if at // 48 * 10 // 42 not in (3, 6, 8)]
    assert len(training) == len(trained) == 30 * 48
    assert logs.encoding().known_ids.tolist() == [frames.can_id[at] for at in trained if at % 7]
    assert validation and test
    assert not (training & validation or training & test or validation & test)


@pytest.mark.parametrize("every", [5, 150])
def test_one_short_attack_reaches_training_validation_and_test(tmp_path, every):
    frames, log = cycle(48_000), tmp_path / "log.parquet"
    frames.label[6000 : 6000 + 4000 : every] = Label.SPOOF
    write_log(log, frames)
    logs = Logs([LabelledLog(log)], CanTraining(shift=48))
    splits = vars(logs.splits(ENCODING, logs.classes)).values()
    attacked = np.array([np.count_nonzero(each.labels) for each in splits])
    assert attacked / attacked.sum() == pytest.approx([0.7, 0.1, 0.2], abs=0.05)
    assert sum(map(len, splits)) == 1000

    frames.label[6200:] = Label.NORMAL
    write_log(log, frames, force=True)
    with pytest.raises(InputError, match="no log has spoof in more than"):
        Logs([LabelledLog(log)], CanTraining())


def test_the_class_dos_labels_an_otids_flood(tmp_path):
    ids = [0 if at > 1500 and at % 2 else 0x100 + at % 8 for at in range(3000)]
    rows = (f"Timestamp: {at / 1000} ID: {id:04x} 000 DLC: 1 00\n" for at, id in enumerate(ids))
    (log := tmp_path / "flood.txt").write_text("".join(rows))
    assert read_setup([f"dos={log}"]).source.classes == ("normal", "dos")
    assert 0 not in read_setup([f"dos={log}"], twin=True).source.car.ids
    assert "no labels" in read_setup([str(log)], twin=True).notes[0]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (["{}"], "does not name its attack"),
        (["normal={}"], "cannot be normal"),
        (["dos={}", "fuzzy={}"], "given twice"),
        (["unknown={}"], "a verdict of its own"),
        (["sedan-training", "dos={}"], "one scenario"),
        (["dos={}.gone"], "unknown file"),
    ],
)
def test_unusable_logs_are_refused(flooded_log, inputs, cause):
    with pytest.raises(InputError, match=cause):
        read_setup([text.format(flooded_log) for text in inputs])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("can_training.classes=[a]", "1 names for 4"),
        ("can_training.roaming=[spoof_rmp]", "did you mean 'spoof_rpm'"),
        ("attacks=[]", "no CAN attack"),
    ],
)
def test_a_recipe_must_suit_its_attacks(change, cause):
    with pytest.raises(InputError, match=cause):
        read_setup(["sedan-training"], [change])


def test_drives_hold_their_own_attack_and_differ_by_purpose():
    drives = read_setup(["sedan-training"]).source
    encoding = Encoding(np.array(drives.car.ids, np.uint32))
    first, again, other = (
        drives.windows(encoding, drives.classes, purpose, 1000, varied=True)
        for purpose in ("training", "training", "validation")
    )
    assert np.array_equal(first.images(), again.images())
    assert not {*map(bytes, first.images()[first.labels == 0])} & {*map(bytes, other.images())}
    for label, row in (1, 1 | 1 << 16 | 1 << 32), (3, 1 << 3 | 1 << 17 | 1 << 38):
        windows = first[first.labels == label]
        assert len(windows)
        assert ((windows.images() == row).sum(axis=(1, 2)) >= windows.attack_frames).all()


def test_the_twin_of_a_29_bit_log_stops_at_the_first_injection(tmp_path):
    frames = cycle(3000, ids=6)
    frames.can_id[:] = 0x18FEF100 + 0x100 * frames.can_id
    frames.flags[:], frames.length[:] = EXTENDED, 8
    frames.can_id[2500::7], frames.label[2500::7] = 0x1234567, Label.FUZZY
    frames.can_id[2900] = 0x18000000
    write_log(tmp_path / "truck.log", frames)
    drives = read_setup([str(tmp_path / "truck.log")], twin=True, spoofed=["18FEF200"]).source
    encoding = drives.encoding()
    assert drives.classes == ("normal", "dos", "fuzzy", "spoof") and encoding.digits == "extended"
    assert (encoding.known_ids & 0x1FFFFFFF).tolist() == frames.can_id[:6].tolist()
    windows = drives.windows(encoding, drives.classes, "training", 100, varied=True)
    assert set(windows.labels) == {0, 1, 2, 3}
