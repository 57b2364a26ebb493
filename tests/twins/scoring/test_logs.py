import numpy as np
import polars as pl
import pytest

from foundation.errors import InputError
from foundation.units import SECOND
from sim.can.attacks.dos import Dos
from sim.can.attacks.fuzzy import Fuzzy
from sim.can.attacks.suspension import Suspension
from sim.can.build import build_car
from sim.can.drives import record_drive
from sim.can.frames import ERROR_FRAME, Frames, Label
from sim.can.logs.write import write_log
from sim.can.settings import BusSettings
from twins.can_ids.encoder import Encoder
from twins.can_ids.model import load_model
from twins.can_ids.runtime.engine import Engine
from twins.scoring.logs.attacks import LogAttacks
from twins.scoring.logs.evaluation import detect_log, score_log
from twins.scoring.logs.watched import LogSource


def drive(attacks, car="sedan", seconds=12):
    return record_drive(build_car(BusSettings(database=car)), attacks, seconds * SECOND, 1).frames


def saved(frames, path):
    write_log(path, frames)
    return LogSource(path)


@pytest.fixture(scope="module")
def frames():
    return drive(
        [
            Dos(target="car", start=3 * SECOND, duration=3 * SECOND),
            Fuzzy(target="car", start=7 * SECOND, duration=SECOND),
            Dos(target="car", start=10 * SECOND, duration=SECOND),
        ]
    )


@pytest.fixture(scope="module")
def log(frames, tmp_path_factory):
    return saved(frames, tmp_path_factory.mktemp("logs") / "drive.log")


def scored(log, tmp_path, text):
    (path := tmp_path / "theirs.csv").write_text(text)
    return score_log(log, [path], "sedan")


def test_streaming_gives_the_verdicts_of_the_whole_log(frames, log, tmp_path):
    figures = detect_log(log, "sedan", tmp_path / "out.csv", shift=20)
    model, starts = load_model("sedan"), np.arange(0, len(frames) - 47, 20)
    expected = Engine(model).classify(Encoder(model.encoding).rows(frames), starts)
    assert pl.read_csv(tmp_path / "out.csv").to_dict(as_series=False) == {
        "first_frame": starts.tolist(),
        "last_frame": (starts + 47).tolist(),
        "verdict": [model.verdicts[verdict] for verdict in expected],
    }
    found = [(each["label"], each["detected"]) for each in figures["metrics"]["by_attack"]]
    assert found == [("dos", True), ("fuzzy", True), ("dos", True)]


def test_our_own_verdict_file_scores_as_we_do(log, tmp_path):
    detect_log(log, "sedan", tmp_path / "out.csv")
    theirs, ours, rules = score_log(log, [tmp_path / "out.csv"], "sedan")["detectors"]
    for metrics in (theirs["metrics"], ours["metrics"]):
        del metrics["confusion"]  # A file has columns only for the verdicts that it gave.
    assert theirs["metrics"] == ours["metrics"]
    assert (rules["detector"], rules["metrics"]["attacks_detected"]) == ("rules", 3)


def test_a_perfect_frame_detector_scores_perfectly_after_its_latency(frames, log, tmp_path):
    rows = (f"{n};{int(label > 0)};250\n" for n, label in enumerate(frames.label))
    figures = scored(log, tmp_path, "Frame;Verdict;Latency_us\n" + "".join(rows))
    metrics = figures["detectors"][0]["metrics"]
    assert (metrics["detection"]["f1"], metrics["false_alarms"]) == (1, 0)
    assert [attack["delay_s"] for attack in metrics["by_attack"]] == [250e-6] * 3


def test_listing_one_alarm_earns_no_perfect_recall(frames, log, tmp_path):
    figures = scored(log, tmp_path, f"frame,verdict\n{(frames.label > 0).argmax()},flooding\n")
    metrics = figures["detectors"][0]["metrics"]
    assert (metrics["attacks_detected"], metrics["by_attack"][0]["named"]) == (1, "dos")
    assert metrics["detection"]["recall"] < 0.01


@pytest.mark.parametrize(
    ("rows", "line", "cause"),
    [
        ("0,47,normal\n50,49,dos", 3, "comes after"),
        ("0,47,normal\n0,47,dos", 3, "line 2 already"),
        ("0,47,0.73", 2, "not a class"),
        ("0,47,1\n48,95,-1", 3, "not a class"),
        ("0,47,\x1b[32mnormal", 2, "not a class"),
        ("0,47,", 2, "missing"),
        ("0,9999999,dos", 2, "past the log's last"),
    ],
)
def test_a_bad_verdict_is_refused_with_its_line(log, tmp_path, rows, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        scored(log, tmp_path, f"first_frame,last_frame,verdict\n{rows}\n")
    assert raised.value.line == line


def test_error_frames_and_other_buses_keep_their_numbers(frames, tmp_path):
    mixed = Frames.join([frames[:300]])
    mixed.flags[5], mixed.bus[10:20] = ERROR_FRAME, 1
    path = saved(mixed, tmp_path / "mixed.parquet").path
    with pytest.raises(InputError, match="--bus"):
        detect_log(LogSource(path), "sedan")
    detect_log(LogSource(path, bus=0), "sedan", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").row(0)[:2] == (0, 47 + 11)


def test_another_cars_log_is_refused_and_leaves_no_file(tmp_path):
    other = saved(drive([], "compact", 3), tmp_path / "other.parquet")
    with pytest.raises(InputError, match="another car"):
        detect_log(other, "sedan", tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["other.parquet"]
    assert detect_log(other, "sedan", any_car=True)["alerts"] > 0
    brief = saved(drive([], "compact", 1)[:100], tmp_path / "brief.parquet")
    assert "too short" in detect_log(brief, "sedan")["notes"][-1]


def test_a_suspension_is_scored_from_the_list_beside_the_log(tmp_path):
    quiet = drive(
        [Suspension(target="car", id=0x316, start=3 * SECOND, duration=SECOND)], seconds=5
    )
    source = saved(quiet, tmp_path / "quiet.parquet")
    assert detect_log(source, "rules")["metrics"]["attacks"] == 0
    (tmp_path / "quiet.parquet.attacks.csv").write_text(
        "label,start_s,end_s,outage\nsuspension,3,4,0\nsuspension,3,4,1\n"
    )
    (attack,) = detect_log(source, "rules")["metrics"]["by_attack"]
    assert (attack["detected"], attack["named"]) == (True, "suspension")
    assert attack["window_recall"] > 0.9


def test_injected_frames_a_second_apart_are_one_attack_across_chunks(tmp_path):
    attacks = LogAttacks(tmp_path / "log")
    for seconds in ([0.0, 0.9], [1.8, 3.0], [3.5]):
        times = (np.array(seconds) * SECOND).astype(np.int64)
        attacks.read_on(times, np.full(len(times), Label.SPOOF, np.uint8))
    spans = attacks.spans[["start_ns", "end_ns"]].tolist()
    assert (np.array(spans) / SECOND).tolist() == [[0, 1.8], [3, 3.5]]
