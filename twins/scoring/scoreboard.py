"""Scores a detector's verdicts as they come: the one place that says what the scores mean.

An attack is detected if an alarm that counts for it comes within 100 ms of when the vehicle first
carried it, unless chance explains its alarms. An alarm on a clean window is aftermath in the
100 ms after an attack, and otherwise false.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accelerators.queue import DROPPED
from foundation.kernels import kernel
from foundation.units import HOUR, SECOND
from sim.can.frames import Label
from sim.can.logs.labels import kind_of
from twins.can_ids.runtime.monitor import Judged
from twins.detection.metrics import class_scores, detection_scores, ratio
from twins.scoring.attribution import GRACE_NS, NO_ATTACK, attack_spans, blame
from twins.scoring.chance import Background, is_chance
from twins.scoring.window_truth import NEVER, Truth

_UNLABELLED = int(Label.UNLABELLED)
_LONGEST_GAP_NS = 10 * GRACE_NS  # A longer pause between windows is not driving time.

_LINGERS_NS = 11 * SECOND  # `sedan-plus` remembers a forged value for up to ten seconds.

_CLEAN, _CALM = range(2)
_STREAM = np.dtype(
    [
        ("attacked_ns", np.int64),
        ("seen_ns", np.int64),
        *((name, np.int64, 2) for name in ("alarming", *Background._fields)),
    ]
)
"""The counts are of all clean windows, and of those that no attack came shortly before."""


class AlarmOutcome(IntEnum):
    """What a window's verdict was worth. An alert is worth the most that any of its alarms is."""

    QUIET = 0
    FALSE = 1
    UNLABELLED = 2
    AFTERMATH = 3
    ATTACK = 4


class Scored(NamedTuple):
    outcome: NDArray[np.uint8]
    attack: NDArray[np.int64]
    """The index of the attack that the alarm counts for or follows, or `NO_ATTACK`."""


class Scoreboard:
    def __init__(
        self, verdicts: Sequence[str], streams: int, attacks: NDArray[Any], learnt_ns: int = NEVER
    ) -> None:
        """Until `learnt_ns` the detector judges what it learnt from, which shows no chance."""
        self._learnt_ns = learnt_ns
        self.verdicts = tuple(verdicts)
        self._attacks = attack_spans([])
        self._named = np.zeros((0, len(verdicts)), np.int64)
        self._confusion = np.zeros((_UNLABELLED + 1, len(verdicts)), np.int64)
        self._dropped = np.zeros(_UNLABELLED + 1, np.int64)
        self._outcomes = np.zeros(len(AlarmOutcome), np.int64)
        self._streams = np.zeros(streams, _STREAM)
        self._streams["attacked_ns"] = self._streams["seen_ns"] = NEVER
        kinds = (kind_of(verdict).upper() for verdict in verdicts)
        labels = [Label.__members__.get(kind, Label.INJECTED) for kind in kinds]
        self._label_named = np.array(labels, np.uint8)
        self._clean = np.zeros(2, np.int64)
        """The windows in which an alarm would have been false, and their time."""
        self.expect(attacks)

    def expect(self, attacks: NDArray[Any]) -> None:
        """Set the attacks, sorted by stream and start. A log's may grow as it is read: those
        given before keep their places, and may end later."""
        known, grown = self._attacks, attacks.copy()
        known["end_ns"] = grown["end_ns"][: len(known)]
        grown[: len(known)] = known
        self._attacks = grown
        self._named = np.pad(self._named, ((0, len(grown) - len(known)), (0, 0)))

    def add(self, truth: Truth, judged: Judged) -> Scored:
        """Count windows, each stream's in time order, and return what their verdicts were worth."""
        place, held = blame(self._attacks, truth, self._label_named[judged.verdict])
        outcome = np.zeros(len(truth.stream), np.uint8)
        self._clean += _score(
            truth.stream, truth.last_ns, truth.label, truth.attacked_ns, *judged, place, held,
            self._attacks, self._streams, self._named, self._confusion, self._dropped, outcome,
            self._learnt_ns,
        )  # fmt: skip
        self._outcomes += np.bincount(outcome, minlength=len(AlarmOutcome))
        index, blamed = np.full(len(place), NO_ATTACK), np.flatnonzero(place != NO_ATTACK)
        index[blamed] = self._attacks["index"][place[blamed]]
        return Scored(outcome, index)

    def settle(self, scored_from_ns: Sequence[int | None]) -> None:
        """After the last window, say from when each attack is scored. None leaves it out."""
        kept = [place for place, start in enumerate(scored_from_ns) if start is not None]
        self._attacks, self._named = self._attacks[kept], self._named[kept]
        self._attacks["start_ns"] = [scored_from_ns[place] for place in kept]

    def counts(self) -> dict[str, float]:
        """Figures that add up over scoreboards."""
        hostile, attacks = slice(1, _UNLABELLED), self.attacks()
        detected = sum(attack["detected"] for attack in attacks)
        return {
            "windows": int(self._confusion.sum() + self._dropped.sum()),
            "dropped_windows": int(self._dropped.sum()),
            "attack_windows": int(self._confusion[hostile].sum() + self._dropped[hostile].sum()),
            "attack_windows_caught": int(self._outcomes[AlarmOutcome.ATTACK]),
            "attacks": len(self._attacks),
            "attacks_detected": detected,
            "attacks_late": sum(attack["delay_ns"] is not None for attack in attacks) - detected,
            "attacks_by_chance": sum(attack["by_chance"] for attack in attacks),
            "aftermath_alarms": int(self._outcomes[AlarmOutcome.AFTERMATH]),
            "false_alarms": int(self._outcomes[AlarmOutcome.FALSE]),
            "clean_windows": int(self._clean[0]),
            "clean_s": int(self._clean[1]) / SECOND,
        }

    def attacks(self) -> list[dict[str, Any]]:
        """One entry an attack. A late first alarm still has its delay, but is no detection."""
        counts = np.stack([self._streams[name] for name in Background._fields], axis=-1)
        pooled = [Background(*row) for row in counts.sum(axis=0).tolist()]
        entries = []
        for attack, named in zip(self._attacks.tolist(), self._named[:, 1:], strict=True):
            stream, start, end, label, index, windows, _, _, waited, filled, started, alarm = attack
            hits = int(named.sum())
            # One car's ECU phases can give it far more false alarms than its group has.
            waited = waited if alarm - start <= GRACE_NS else None
            own = [Background(*row) for row in counts[stream].tolist()]
            by_chance = hits > 0 and (
                is_chance(hits, windows, waited, *pooled)
                or (own[_CALM].alarms > 0 and is_chance(hits, windows, waited, *own))
            )
            noticed = hits > 0 and not by_chance
            delays = {
                "delay_ns": alarm - start,
                "fill_ns": filled - start,
                "queueing_ns": started - filled,
                "inference_ns": alarm - started,
            }
            entries.append(
                {
                    "stream": stream,
                    "attack": index,
                    "label": Label(label).name.lower(),
                    "start_ns": start,
                    "end_ns": max(start, end),
                    "detected": noticed and alarm - start <= GRACE_NS,
                    "by_chance": by_chance,
                    **(delays if noticed else dict.fromkeys(delays)),
                    "windows": windows,
                    "window_recall": ratio(hits, windows),
                    "named": self.verdicts[1 + named.argmax()] if noticed else None,
                }
            )
        return entries

    def confusion(self) -> dict[str, dict[str, int]]:
        """Judged windows by true label, then by verdict."""
        return {
            Label(label).name.lower(): dict(zip(self.verdicts, row.tolist(), strict=True))
            for label, row in enumerate(self._confusion)
            if row.any()
        }

    def verdict_counts(self) -> dict[str, int]:
        return dict(zip(self.verdicts, self._confusion.sum(axis=0).tolist(), strict=True))

    def metrics(self, attack_class: str | None = None) -> dict[str, Any] | None:
        """Scores over the labelled windows, or None if there were none.

        `detection` is attack against normal, with aftermath among its false positives. `accuracy`
        asks for the right kind too, but for any alarm where the log does not give the kind.
        `attack_class`, such as `spoof_rpm`, holds the attacks of its kind to that very verdict.
        """
        table = self._confusion[:_UNLABELLED]
        if not table.any():
            return None
        kinds = [kind_of(verdict) for verdict in self.verdicts]
        actual = {Label(label).name.lower(): row for label, row in enumerate(table) if row.any()}
        vague = actual.pop(Label.INJECTED.name.lower(), np.zeros_like(table[0]))
        if attack_class in self.verdicts and (kind := kind_of(attack_class)) in actual:
            actual[attack_class] = actual.pop(kind)
            kinds = [v if k == kind else k for v, k in zip(self.verdicts, kinds, strict=True)]
        names = list(dict.fromkeys(["normal", *actual, *kinds]))
        square = np.zeros((len(names), len(names)), np.int64)
        for name, row in actual.items():
            np.add.at(square[names.index(name)], [names.index(kind) for kind in kinds], row)
        classes = class_scores(square, names)
        return {
            **self.counts(),
            "false_alarms_per_hour": ratio(
                int(self._outcomes[AlarmOutcome.FALSE]), int(self._clean[1]) / HOUR
            ),
            "accuracy": int(square.trace() + vague[1:].sum()) / int(table.sum()),
            "detection": detection_scores(table),
            "classes": {name: row for name, row in classes.items() if row["f1"] is not None},
            "confusion": self.confusion(),
        }


_FALSE, _NO_LABEL, _AFTERMATH, _ATTACK = map(int, list(AlarmOutcome)[1:])


@kernel
def _score(
    stream: NDArray[np.int64],
    last_ns: NDArray[np.int64],
    label: NDArray[np.uint8],
    attacked_ns: NDArray[np.int64],
    verdict: NDArray[np.uint8],
    start_ns: NDArray[np.int64],
    done_ns: NDArray[np.int64],
    blamed: NDArray[np.int64],
    held: NDArray[np.bool_],
    attacks: NDArray[Any],
    streams: NDArray[Any],
    named: NDArray[np.int64],
    confusion: NDArray[np.int64],
    dropped: NDArray[np.int64],
    outcome: NDArray[np.uint8],
    learnt_ns: int,
) -> tuple[int, int]:
    """Returns the windows in which an alarm would have been false, and their time."""
    clean = clean_ns = 0
    for window in range(len(stream)):
        own, done, place = streams[stream[window]], done_ns[window], blamed[window]
        own["attacked_ns"] = max(own["attacked_ns"], attacked_ns[window])
        since, own["seen_ns"] = last_ns[window] - own["seen_ns"], last_ns[window]
        if done == DROPPED:
            dropped[label[window]] += 1
            continue
        confusion[label[window], verdict[window]] += 1
        alarm = verdict[window] != 0
        if held[window] and attacks[place]["alarm_ns"] == NEVER:
            attacks[place]["waited"] += 1
        if alarm and held[window]:
            attack = attacks[place]
            named[place, verdict[window]] += 1
            if attack["alarm_ns"] == NEVER or done < attack["alarm_ns"]:
                attack["filled_ns"], attack["started_ns"] = last_ns[window], start_ns[window]
                attack["alarm_ns"] = done

        if attacked_ns[window] != NEVER:
            worth = _ATTACK
        elif label[window] == _UNLABELLED:
            worth = _NO_LABEL
        elif place != NO_ATTACK or last_ns[window] <= own["attacked_ns"] + GRACE_NS:
            worth = _AFTERMATH
        else:
            worth = _FALSE
            clean += 1
            clean_ns += since if since <= _LONGEST_GAP_NS else 0
        if alarm:
            outcome[window] = worth
        if label[window] == 0 and last_ns[window] > learnt_ns:
            calm = last_ns[window] > own["attacked_ns"] + _LINGERS_NS
            for kind in range(_CALM + 1 if calm else _CLEAN + 1):
                own["windows"][kind] += 1
                own["alarms"][kind] += alarm
                own["runs"][kind] += alarm and not own["alarming"][kind]
                own["alarming"][kind] = alarm
    return clean, clean_ns
