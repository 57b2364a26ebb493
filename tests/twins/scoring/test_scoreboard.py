import numpy as np
import pytest
from scipy.stats import fisher_exact
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from accelerators.queue import DROPPED
from foundation.units import MILLISECOND as MS
from sim.can.frames import Label
from sim.can.logs.labels import kind_of
from sim.can.outages import Outages
from twins.can_ids.runtime.monitor import Judged
from twins.detection.metrics import class_scores
from twins.scoring.alerts import Alerts
from twins.scoring.attribution import attack_spans
from twins.scoring.chance import Background, explained_by_chance
from twins.scoring.scoreboard import AlarmOutcome, Scoreboard
from twins.scoring.window_truth import FrameTruth, window_truth

VERDICTS = ("normal", "dos", "spoof_rpm", "spoof_gear", "unknown")
NO_OUTAGES = Outages.from_rows(np.zeros(0, np.int64))


def play(said, attacked, label=Label.DOS, **options):
    return play_many(said, [(*attacked, label)], **options)


def play_many(said, attacks, batch=1000, waiting=0, traced=False):
    """Windows of 25 ms, one a letter: a verdict's number, `.` for normal, `x` for dropped.

    A frame ends each millisecond. Attacks take turns at them, each between its start and end.
    """
    time_ns = (np.arange(len(said) * 25) + 1) * MS - 1
    labels, campaign = np.zeros(len(time_ns), np.uint8), np.full(len(time_ns), -1, np.int16)
    for index, (start, end, label) in enumerate(attacks):
        its = (time_ns >= start) & (time_ns < end) & (time_ns // MS % len(attacks) == index)
        labels[its], campaign[its] = label, index
    frames = FrameTruth(time_ns, labels, campaign) if traced else FrameTruth(time_ns, labels)
    first = np.arange(len(said)) * 25
    dropped = np.array([letter == "x" for letter in said])
    verdict = np.array([int(letter.replace(".", "0").replace("x", "1")) for letter in said], "u1")
    last_ns = time_ns[first + 24]
    times = (np.where(dropped, DROPPED, last_ns + waiting + extra) for extra in (0, 60_000))
    judged = Judged(verdict, *times)

    spans = attack_spans([(0, *attack, index) for index, attack in enumerate(attacks)])
    board, alerts, ended = Scoreboard(VERDICTS, 1, spans), Alerts(VERDICTS, 1), []
    for at in range(0, len(said), batch):
        starts = first[at : at + batch]
        part = window_truth(frames, np.zeros_like(starts), starts, starts + 24, NO_OUTAGES)
        answers = Judged(*(column[at : at + batch] for column in judged))
        ended += list(alerts.add(part.stream, answers, board.add(part, answers)))
    return board, alerts, ended


def noticed(board):
    """Each attack's delay, in whole milliseconds."""
    return [each["delay_ns"] and round(each["delay_ns"] / MS) for each in board.attacks()]


@pytest.mark.parametrize("batch", [1, 3, 1000])
def test_alarms_are_detections_aftermath_or_false(batch):
    #       the attack covers windows 4 to 9, and its aftermath 10 to 12
    said = ".1...21111" + "1.1.1.." + "." * 200 + "1"
    board, alerts, ended = play(said, (110 * MS, 240 * MS), batch=batch, waiting=7_000)
    assert board.counts() == {
        "windows": 218,
        "dropped_windows": 0,
        "attack_windows": 6,
        "attack_windows_caught": 5,
        "attacks": 1,
        "attacks_detected": 1,
        "attacks_late": 0,
        "attacks_by_chance": 0,
        "aftermath_alarms": 2,
        "false_alarms": 3,
        "clean_windows": 209,
        "clean_s": pytest.approx(208 * 0.025),
    }
    (attack,) = board.attacks()
    parts = [attack[part] for part in ("fill_ns", "queueing_ns", "inference_ns")]
    assert parts == [40 * MS - 1, 7_000, 60_000]
    assert attack["delay_ns"] == sum(parts)
    assert (attack["named"], attack["window_recall"]) == ("dos", 5 / 6)
    assert [(alert["windows"], AlarmOutcome(alert["outcome"]).name) for alert in ended] == [
        (1, "FALSE"), (6, "ATTACK"), (1, "AFTERMATH"), (1, "FALSE"),
    ]  # fmt: skip
    assert VERDICTS[ended[1]["verdict"]] == "dos"
    assert alerts.counts() == {"alerts": 5, "false_alerts": 3}


@pytest.mark.parametrize(("waiting", "detected"), [(0, True), (25 * MS, False)])
def test_the_hundred_milliseconds_include_the_accelerator(waiting, detected):
    board, *_ = play("...11111", (10 * MS, 200 * MS), waiting=waiting)
    assert board.attacks()[0]["detected"] == detected
    assert board.attacks()[0]["delay_ns"] == 90 * MS - 1 + waiting + 60_000
    assert board.counts()["attacks_late"] == (not detected)


def test_an_alarm_before_the_attack_does_not_detect_it():
    board, *_ = play("1.......", (25 * MS + 10_000, 200 * MS))
    assert board.attacks()[0]["delay_ns"] is None
    assert (board.counts()["attacks_detected"], board.counts()["false_alarms"]) == (0, 1)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("batch", [1, 1000])
@pytest.mark.parametrize(
    ("said", "earlier", "later", "delays"),
    [
        # A flood within a drift, with its aftermath: whether or not the verdict names it.
        ("........111111......", (0, 500, Label.DRIFT), (200, 300, Label.DOS), [None, 25]),
        ("........444444......", (0, 500, Label.DRIFT), (200, 300, Label.DOS), [None, 25]),
        # A drift that starts within a flood, or just after one.
        ("111111111111........", (0, 250, Label.DOS), (200, 500, Label.DRIFT), [25, None]),
        ("1111111111..........", (0, 200, Label.DOS), (200, 500, Label.DRIFT), [25, None]),
        ("1111111122..........", (0, 200, Label.DOS), (200, 500, Label.DRIFT), [25, None]),
        # `spoof` is the nearest word for a replay.
        ("222222222222........", (0, 300, Label.REPLAY), (200, 500, Label.DRIFT), [25, None]),
        # A missed attack has no aftermath.
        ("........2222........", (0, 200, Label.DRIFT), (200, 300, Label.REPLAY), [None, 25]),
        # A replay that ends as a flood begins, in the middle of a window.
        ("........11111111....", (0, 210, Label.REPLAY), (210, 400, Label.DOS), [None, 15]),
        # Each verdict goes to the attack that it names.
        ("....1122............", (100, 200, Label.DOS), (100, 200, Label.SPOOF), [25, 75]),
        ("44444444444444......", (0, 200, Label.DOS), (200, 350, Label.SPOOF), [25, 25]),
    ],
)
def test_an_alarm_counts_for_one_attack(said, earlier, later, delays, batch, traced):
    attacks = [(start * MS, end * MS, label) for start, end, label in (earlier, later)]
    board, *_ = play_many(said, attacks, batch, traced=traced)
    assert noticed(board) == delays


def test_an_alarm_on_a_window_without_the_attack_does_not_detect_it():
    board, *_ = play(".1......", (10 * MS, 20 * MS))
    assert noticed(board) == [None]
    assert board.counts()["aftermath_alarms"] == 1


def test_an_alert_names_its_attack():
    attacks = [(0, 500 * MS, Label.DRIFT), (200 * MS, 300 * MS, Label.DOS)]
    *_, ended = play_many("..4.....1111.1...........1.", attacks)
    assert [alert["attack"] for alert in ended] == [0, 1, 1, -1]


@pytest.mark.parametrize("run", [1, 30])
@pytest.mark.parametrize("seed", range(5))
def test_a_detector_that_alarms_at_random_detects_nothing(seed, run):
    """It alarms on 3% of windows, singly or in runs, and happens to as the attack starts."""
    alarms = (np.random.default_rng(seed).random(9000 // run) < 0.03).repeat(run)
    alarms[6000 : 6000 + run] = True
    said = "".join(np.where(alarms, "1", "."))
    board, *_ = play(said, (6000 * 25 * MS, 6300 * 25 * MS))
    counts = board.counts()
    assert (counts["attacks_detected"], counts["attacks_late"]) == (0, 0)
    assert counts["attacks_by_chance"] == 1

    board, *_ = play(said[:6000] + "1" * 300 + said[6300:], (6000 * 25 * MS, 6300 * 25 * MS))
    assert board.counts()["attacks_detected"] == 1


def test_a_detector_that_always_alarms_detects_nothing():
    board, *_ = play("1" * 400, (5000 * MS, 6000 * MS))
    assert board.counts()["attacks_detected"] == 0


def test_hits_count_only_against_enough_clean_time():
    now_and_then = ("1" + "." * 32) * 20
    brief, long = (
        play("." * clean + now_and_then, (clean * 25 * MS, 10**12)) for clean in (20, 2000)
    )
    assert (brief[0].counts()["attacks_by_chance"], long[0].counts()["attacks_detected"]) == (1, 1)


def test_one_prompt_alarm_from_a_quiet_detector_is_a_detection_but_a_stray_one_is_not():
    prompt, stray = (
        play("." * (400 + wait) + "1" + "." * (400 - wait), (400 * 25 * MS, 10**12))[0].counts()
        for wait in (0, 200)
    )
    assert (prompt["attacks_detected"], stray["attacks_by_chance"]) == (1, 1)


def test_alarms_between_a_sparse_attacks_frames_show_chance_though_none_is_false():
    frames = FrameTruth(np.arange(400) * 25 * MS, np.tile(np.uint8([Label.SPOOF, 0, 0, 0]), 100))
    places = np.arange(400)
    truth = window_truth(frames, np.zeros_like(places), places, places, NO_OUTAGES)
    for verdict, detected in ((np.ones(400, np.uint8), 0), (frames.label // Label.SPOOF, 1)):
        board = Scoreboard(VERDICTS, 1, attack_spans([(0, 0, 10**12, Label.SPOOF, 0)]))
        board.add(truth, Judged(verdict.astype(np.uint8), truth.last_ns, truth.last_ns))
        counts = board.counts()
        assert (counts["attacks_detected"], counts["false_alarms"], counts["clean_s"]) == (
            detected,
            0,
            0,
        )


def test_alarms_that_linger_after_a_catch_do_not_undo_it():
    board, *_ = play("." * 200 + "1" * 20 + "." * 300 + "1" * 300, (5000 * MS, 13_000 * MS))
    assert (board.counts()["attacks_detected"], board.counts()["false_alarms"]) == (1, 296)


def test_chance_is_judged_by_fishers_exact_test():
    rng, verdicts = np.random.default_rng(0), set()
    for windows, clean, alarms in rng.integers((1, 200, 1), (60, 2000, 30), (300, 3)).tolist():
        hits = int(rng.integers(1, min(windows, 6) + 1))
        table = [[hits, windows - hits], [alarms, clean - alarms]]
        likely = fisher_exact(table, alternative="greater").pvalue > 0.01
        assert explained_by_chance(hits, windows, Background(clean, alarms, alarms)) == likely
        verdicts.add(likely)
    assert len(verdicts) == 2


def test_a_dropped_window_is_missed_and_splits_no_alert():
    board, _, ended = play("xx1x1.", (0, 125 * MS))
    assert board.counts()["dropped_windows"] == 3
    assert board.attacks()[0]["window_recall"] == 2 / 5
    assert [alert["windows"] for alert in ended] == [2]


def test_accuracy_asks_for_as_much_as_the_labels_tell():
    span = (0, 100 * MS)
    spoof = play("2231....", span, Label.SPOOF)[0]
    assert spoof.metrics()["accuracy"] == 7 / 8
    assert spoof.metrics("spoof_rpm")["accuracy"] == 6 / 8
    assert spoof.metrics()["detection"]["f1"] == 1
    assert play("2231....", span, Label.INJECTED)[0].metrics()["accuracy"] == 1


def test_false_alarms_an_hour_count_clean_time_only():
    board, *_ = play("1111" + "." * 43 + "1", (0, 100 * MS))
    assert board.metrics()["false_alarms_per_hour"] == pytest.approx(3600)


def test_class_scores_equal_scikit_learn():
    actual, named = np.random.default_rng(0).integers(0, 4, (2, 500))
    ours = class_scores(confusion_matrix(actual, named), VERDICTS[:4])
    theirs = precision_recall_fscore_support(actual, named)
    for key, expected in zip(("precision", "recall", "f1"), theirs, strict=False):
        assert [row[key] for row in ours.values()] == pytest.approx(expected)


def test_a_class_named_in_a_data_sets_words_is_of_their_kind():
    verdicts = ["spoof_rpm", "rpm", "flooding", "bus_off", "attack", "mine"]
    assert list(map(kind_of, verdicts)) == ["spoof", "spoof", "dos", "bus_off", "attack", "mine"]
