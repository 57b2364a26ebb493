"""`detect` and `score` as functions: which detectors meet a log, and what is said of them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from foundation.errors import InputError
from foundation.files import replacing
from foundation.units import SECOND
from sim.can.frames import Frames, Label
from sim.can.logs.labels import spoof_verdict
from twins.can_ids.runtime.car_match import MatchCheck
from twins.can_ids.runtime.detectors import NetworkDetector, needs_normal_traffic, open_detector
from twins.detection import WINDOW
from twins.detection.detectors import RULES
from twins.scoring.logs.attacks import LogAttacks
from twins.scoring.logs.judging import Entrant, Recorded, Running
from twins.scoring.logs.verdict_files import HEADER, read_verdicts
from twins.scoring.logs.watched import LogSource, Watched
from twins.scoring.window_truth import NEVER

_MOST_FRAMES_LEARNT = 1_000_000
_LEAST_NORMAL_NS = SECOND // 2
_NEEDS_CLEAN_TRAFFIC = "`{}` needs attack-free traffic of this car: name a log with --normal"


class Evaluation:
    """Detectors on one log, with the same attacks and the same scoring."""

    def __init__(self, source: LogSource, shift: int = WINDOW) -> None:
        self._source, self._shift = source, shift
        self._watched = Watched(source)
        self._attacks = LogAttacks(source.path)
        self._notes = [f"attacks from {self._attacks.file}"] if self._attacks.file else []
        self._entrants: list[Entrant] = []
        self._matches: dict[Entrant, MatchCheck] = {}

    def add_file(self, path: Path) -> Entrant:
        file = read_verdicts(path)
        self._notes.append(f"alarms in {path.name}: {', '.join(file.verdicts[1:]) or 'none'}")
        self._entrants.append(entrant := Recorded(file, self._attacks))
        return entrant

    def add_detector(
        self, name: str, normal: Sequence[Path] = (), any_car: bool = False
    ) -> Running | None:
        """None for one that must learn from attack-free traffic, if there is too little."""
        detector, learnt_ns = open_detector(name), NEVER
        if needs_normal_traffic(name):
            if not (clean := self._normal_traffic(name, normal)):
                return None
            detector.learn([frames.on_the_wire() for frames in clean])
            learnt_ns = NEVER if normal else int(clean[0].time_ns.max())
        entrant = Running(name, detector, self._shift, self._attacks, learnt_ns)
        self._entrants.append(entrant)
        if isinstance(detector, NetworkDetector) and not any_car:
            self._matches[entrant] = MatchCheck(detector.model.encoding)
        return entrant

    def run(self) -> dict[str, Any]:
        """JSON-safe figures. A model of another car is left out, or refused if it came first."""
        origin_ns, last_ns = None, 0
        for chunk in self._watched:
            origin_ns = int(chunk.clock_ns[0]) if origin_ns is None else origin_ns
            last_ns = int(chunk.clock_ns[-1])
            if self._attacks.read_on(chunk.clock_ns, chunk.frames.label):
                spans = self._attacks.spans
                for entrant in self._entrants:
                    entrant.scoreboard.expect(spans)
            for match in self._matches.values():
                match.read_on(chunk.frames)
            self._dismiss_strangers()
            for entrant in self._entrants:
                entrant.read_on(chunk)
        for match in self._matches.values():
            match.finish()
        self._dismiss_strangers()
        self._notes += (
            f"the IDs are not those that {entrant.name!r} knows: an attack lasts the whole log, "
            "or it is another car's, and too short or too coarsely timed to tell"
            for entrant, match in self._matches.items()
            if not match.decided
        )

        kind, notes = self._source.attack_kind, self._watched.notes + self._notes
        attack_class = kind and spoof_verdict(kind)
        scored_from_ns = self._attacks.scored_from(origin_ns or 0, last_ns)
        if outside := scored_from_ns.count(None):
            notes.append(
                f"{outside:,} listed attacks lie outside the log's time, and are not scored"
            )
        for entrant in self._entrants:
            entrant.finish(self._watched.frames_in_file)
            entrant.scoreboard.settle(scored_from_ns)
            notes += (f"{entrant.name}: {note}" for note in entrant.notes)
        return {
            "read_as": self._watched.title,
            "frames": self._watched.frames_in_file,
            "detectors": [each.figures(origin_ns or 0, attack_class) for each in self._entrants],
            "notes": notes,
        }

    def _normal_traffic(self, name: str, normal: Sequence[Path]) -> list[Frames]:
        """From `normal`, or else from the labelled log's opening, if that is long enough."""
        clean, where = [self._read_normal(path) for path in normal], ", ".join(map(str, normal))
        if not normal:
            clean = [_clean_opening(self._source, self._attacks, (Label.NORMAL,))]
            where = "the log's attack-free opening, which is also scored"
            if _too_short(clean[0]):
                self._notes.append(_NEEDS_CLEAN_TRAFFIC.format(name))
                return []
        self._notes.append(f"{name} learnt from {sum(map(len, clean)):,} frames of {where}")
        return clean

    def _read_normal(self, path: Path) -> Frames:
        source = LogSource(path, bus=self._source.bus)
        frames = _clean_opening(source, LogAttacks(path), (Label.NORMAL, Label.UNLABELLED))
        if _too_short(frames):
            raise InputError("opens with under half a second of attack-free traffic", path)
        return frames

    def _dismiss_strangers(self) -> None:
        for entrant, match in list(self._matches.items()):
            if match.wrong is None:
                continue
            said = f"the model {entrant.name!r} was trained for another car: {match.wrong}"
            if entrant is self._entrants[0]:
                raise InputError(
                    f"{said}. Train one for this car with `train can`, use --model rules, "
                    "or pass --any-car to run it all the same",
                    self._source.path,
                )
            self._notes.append(f"{said}; it is left out")
            self._entrants.remove(entrant)
            del self._matches[entrant]


def _too_short(frames: Frames) -> bool:
    return not len(frames) or bool(np.ptp(frames.time_ns) < _LEAST_NORMAL_NS)


def _clean_opening(source: LogSource, attacks: LogAttacks, clean: Sequence[Label]) -> Frames:
    first_attack_ns = attacks.spans["start_ns"].min(initial=np.iinfo(np.int64).max)
    parts, room = [], _MOST_FRAMES_LEARNT
    for frames, _, clock_ns in Watched(source):
        usable = np.isin(frames.label, clean) & (clock_ns < first_attack_ns)
        count = min(int(np.append(usable, False).argmin()), room)
        parts.append(frames[:count])
        room -= count
        if count < len(frames):
            break
    return Frames.join(parts)


def detect_log(
    source: LogSource,
    model: str,
    out: Path | None = None,
    shift: int = WINDOW,
    normal: Sequence[Path] = (),
    any_car: bool = False,
) -> dict[str, Any]:
    """One detector's figures. With `normal`, a model has the rules beside it as `baseline`."""
    evaluation = Evaluation(source, shift)
    entrant = evaluation.add_detector(model, normal, any_car)
    if entrant is None:
        raise InputError(_NEEDS_CLEAN_TRAFFIC.format(model))
    if model != RULES and normal:
        evaluation.add_detector(RULES, normal)
    with ExitStack() as stack:
        if out is not None:
            entrant.out = stack.enter_context(stack.enter_context(replacing(out)).open("wb"))
            entrant.out.write(HEADER)
        figures = evaluation.run()
    first, *others = figures.pop("detectors")
    return {**figures, **first, "baseline": others[0] if others else None}


def score_log(
    source: LogSource,
    verdicts: Sequence[Path],
    model: str,
    shift: int = WINDOW,
    normal: Sequence[Path] = (),
) -> dict[str, Any]:
    """Other detectors' verdicts on a labelled log, beside our model's and the rules'."""
    evaluation = Evaluation(source, shift)
    for path in verdicts:
        evaluation.add_file(path)
    for name in dict.fromkeys((model, RULES)):
        evaluation.add_detector(name, normal)
    figures = evaluation.run()
    if figures["detectors"][0]["metrics"] is None:
        raise InputError("has no labels to score against; name them with --labels", source.path)
    return figures
