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
from twins.can_ids.model import load_model
from twins.can_ids.runtime.car_match import FitCheck
from twins.can_ids.runtime.detectors import NetworkDetector
from twins.can_ids.runtime.rules import RuleDetector, learn_rules
from twins.can_ids.settings import RULES, WINDOW
from twins.scoring.logs.attacks import LogAttacks
from twins.scoring.logs.judging import Entrant, Recorded, Running
from twins.scoring.logs.verdict_files import HEADER, read_verdicts
from twins.scoring.logs.watched import LogSource, Watched

_MOST_FRAMES_LEARNT = 1_000_000
_SHORTEST_LESSON_NS = SECOND // 2
_NEEDS_CLEAN_TRAFFIC = "the rules need attack-free traffic of this car: name a log with --normal"


class Evaluation:
    """Detectors on one log, with the same attacks and the same scoring."""

    def __init__(self, source: LogSource, shift: int = WINDOW) -> None:
        self._source, self._shift = source, shift
        self._watched = Watched(source)
        self._attacks = LogAttacks(source.path)
        self._notes = [f"attacks from {self._attacks.file}"] if self._attacks.file else []
        self._entrants: list[Entrant] = []
        self._fits: dict[Entrant, FitCheck] = {}

    def add_file(self, path: Path) -> Entrant:
        file = read_verdicts(path)
        self._notes.append(f"alarms in {path.name}: {', '.join(file.verdicts[1:]) or 'none'}")
        self._entrants.append(entrant := Recorded(file, self._attacks))
        return entrant

    def add_model(self, name: str, any_car: bool = False) -> Running:
        model = load_model(name)
        entrant = Running(name, NetworkDetector(model), self._shift, self._attacks)
        self._entrants.append(entrant)
        if not any_car:
            self._fits[entrant] = FitCheck(model.encoding)
        return entrant

    def add_rules(self, normal: Sequence[Path]) -> Running | None:
        """Learnt from `normal`, or else from the labelled log's opening, if that is long enough."""
        lessons = [self._lesson(path) for path in normal]
        where = ", ".join(map(str, normal))
        if not normal:
            lessons = [_clean_opening(self._source, self._attacks, (Label.NORMAL,))]
            where = "the log's attack-free opening, on which they are also scored"
            if _too_short(lessons[0]):
                self._notes.append(_NEEDS_CLEAN_TRAFFIC)
                return None
        self._notes.append(f"rules learnt from {sum(map(len, lessons)):,} frames of {where}")
        detector = RuleDetector(learn_rules(lessons))
        self._entrants.append(entrant := Running(RULES, detector, self._shift, self._attacks))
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
            for fit in self._fits.values():
                fit.read_on(chunk.frames)
            self._dismiss_strangers()
            for entrant in self._entrants:
                entrant.read_on(chunk)
        for fit in self._fits.values():
            fit.finish()
        self._dismiss_strangers()
        self._notes += (
            f"the IDs are not those that {entrant.name!r} knows: an attack lasts the whole log, "
            "or it is another car's, and too short or too coarsely timed to tell"
            for entrant, fit in self._fits.items()
            if not fit.decided
        )

        kind, notes = self._source.attack_kind, self._watched.notes + self._notes
        attack_class = kind and "spoof_" + kind.strip().lower().removeprefix("spoof_")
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

    def _lesson(self, path: Path) -> Frames:
        source = LogSource(path, bus=self._source.bus)
        frames = _clean_opening(source, LogAttacks(path), (Label.NORMAL, Label.UNLABELLED))
        if _too_short(frames):
            raise InputError("opens with under half a second of attack-free traffic", path)
        return frames

    def _dismiss_strangers(self) -> None:
        for entrant, fit in list(self._fits.items()):
            if fit.wrong is None:
                continue
            said = f"the model {entrant.name!r} was trained for another car: {fit.wrong}"
            if entrant is self._entrants[0]:
                raise InputError(
                    f"{said}. Train one for this car with `train can`, use --model rules, "
                    "or pass --any-car to run it all the same",
                    self._source.path,
                )
            self._notes.append(f"{said}; it is left out")
            self._entrants.remove(entrant)
            del self._fits[entrant]


def _too_short(frames: Frames) -> bool:
    return not len(frames) or bool(np.ptp(frames.time_ns) < _SHORTEST_LESSON_NS)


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
    contest = Evaluation(source, shift)
    entrant = contest.add_rules(normal) if model == RULES else contest.add_model(model, any_car)
    if entrant is None:
        raise InputError(_NEEDS_CLEAN_TRAFFIC)
    if model != RULES and normal:
        contest.add_rules(normal)
    with ExitStack() as stack:
        if out is not None:
            entrant.out = stack.enter_context(stack.enter_context(replacing(out)).open("wb"))
            entrant.out.write(HEADER)
        figures = contest.run()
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
    contest = Evaluation(source, shift)
    for path in verdicts:
        contest.add_file(path)
    if model != RULES:
        contest.add_model(model)
    contest.add_rules(normal)
    figures = contest.run()
    if figures["detectors"][0]["metrics"] is None:
        raise InputError("has no labels to score against; name them with --labels", source.path)
    return figures
