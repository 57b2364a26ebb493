"""Training data from labelled CAN logs, streamed, and split by time before windows are cut."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foundation.errors import InputError
from foundation.settings import existing_file
from sim.can.frames import ERROR_FRAME, Frames, Label
from sim.can.logs.read import Log
from twins.can_ids.encoder import Encoder
from twins.can_ids.encoding import SIDE, Encoding
from twins.can_ids.model import NORMAL
from twins.can_ids.recipe import CLASS_NAME, CanTraining
from twins.can_ids.runtime.rules import RuleDetector, learn_rules
from twins.can_ids.training.sources import class_names
from twins.can_ids.training.splits import (
    FEWEST_WINDOWS,
    TEST,
    TRAINING,
    Splits,
    cut_segments,
    window_kinds,
)
from twins.can_ids.training.traffic_profile import TrafficProfile
from twins.can_ids.training.windows import Spool

_FEWEST_FRAMES = 2 * SIDE * FEWEST_WINDOWS
_MOST_FRAMES_FOR_RULES = 700_000


@dataclass(frozen=True)
class LabelledLog:
    path: Path
    name: str | None = None
    """The class of its injected frames, or `normal` to vouch for a log without labels."""

    @classmethod
    def parse(cls, text: str) -> "LabelledLog":
        """From `PATH` or `CLASS=PATH`."""
        name, equals, rest = text.partition("=")
        if equals and re.fullmatch(CLASS_NAME, name) and not Path(text).exists():
            return cls(existing_file(Path(rest)), name.lower())
        return cls(existing_file(Path(text)))

    @property
    def attack_kind(self) -> str | None:
        """Two names also label a log that has no labels: any clean one, and OTIDS' flood."""
        return self.name if self.name in (NORMAL, "dos") else None

    def chunks(self) -> Iterator[Frames]:
        bus = None
        for frames in Log(self.path, attack_kind=self.attack_kind):
            bus = frames.bus[0] if bus is None else bus
            if (frames.bus != bus).any():
                cause = "holds several buses; take the one to watch with `convert --bus`"
                raise InputError(cause, self.path)
            yield frames[frames.flags & ERROR_FRAME == 0]

    def class_of(self, label: int) -> str:
        if label == Label.NORMAL:
            return NORMAL
        if label == Label.UNLABELLED:
            raise InputError(
                f"has frames without labels. If it is attack-free, pass normal={self.path.name}; "
                "else put a label file beside it",
                self.path,
            )
        if label == Label.INJECTED and self.name is None:
            cause = f"does not name its attack; give the class, as in dos={self.path.name}"
            raise InputError(cause, self.path)
        return self.name or Label(label).name.lower()


class Logs:
    """Reads every log once on creation, to check its labels, and twice more for training."""

    def __init__(self, logs: Sequence[LabelledLog], recipe: CanTraining) -> None:
        self._logs, self._recipe = logs, recipe
        self._sizes: list[int] = []
        self._kinds: list[NDArray[np.uint8]] = []
        self._names: list[dict[int, str]] = []
        for log, times in Counter(each.path for each in logs).items():
            if times > 1:
                raise InputError("is given twice", log)
        for each in logs:
            self._read_labels(each)
        self.classes = class_names(name for names in self._names for name in names.values())
        for name in self.classes[1:]:
            if (most := max(self._windows_of(name))) < FEWEST_WINDOWS:
                raise InputError(
                    f"no log has {name} in more than {most} windows of {SIDE} frames; sharing it "
                    f"among training, validation and test takes {FEWEST_WINDOWS}"
                )

    def _read_labels(self, log: LabelledLog) -> None:
        counts = np.zeros(256, np.int64)

        def labels() -> Iterator[NDArray[np.uint8]]:
            for frames in log.chunks():
                counts[:] += np.bincount(frames.label, minlength=256)
                yield frames.label

        self._kinds.append(window_kinds(labels()))
        names = {label: log.class_of(label) for label in np.flatnonzero(counts).tolist()}
        if log.name is not None and log.name not in names.values():
            raise InputError(f"has no injected frames to call {log.name}", log.path)
        if (size := int(counts.sum())) < _FEWEST_FRAMES:
            cause = f"has {size} frames; splitting it takes at least {_FEWEST_FRAMES}"
            raise InputError(cause, log.path)
        self._sizes.append(size)
        self._names.append(names)

    def _windows_of(self, name: str) -> Iterator[int]:
        for names, kinds in zip(self._names, self._kinds, strict=True):
            yield from (int((kinds == label).sum()) for label in names if names[label] == name)

    @property
    def origin(self) -> dict[str, Any]:
        names = (log.path.name for log in self._logs)
        return {"data": "logs", "frames": list(zip(names, self._sizes, strict=True))}

    def encoding(self) -> Encoding:
        profile = TrafficProfile()
        for index in range(len(self._logs)):
            for split, frames in self._segments(index):
                if split == TRAINING:
                    profile.add(frames)
        return profile.encoding(self._recipe.image, self._recipe.crowded_gaps)

    def splits(self, encoding: Encoding, classes: Sequence[str]) -> Splits:
        spools = [Spool(encoding.planes, shift) for shift in (self._recipe.shift, SIDE, SIDE)]
        rules = learn_rules(self._normal_traffic())
        for index, names in enumerate(self._names):
            class_of = np.zeros(256, np.uint8)
            class_of[list(names)] = [classes.index(name) for name in names.values()]
            encoder = Encoder(encoding)
            for split, frames in self._segments(index):
                baseline = RuleDetector().obey(rules) if split == TEST else None
                spools[split].add(frames, class_of[frames.label], encoder, baseline)
        return Splits(*(spool.windows() for spool in spools))

    def _normal_traffic(self) -> Iterator[Frames]:
        """The normal frames of each log's first training segments."""
        for index in range(len(self._logs)):
            taken = 0
            for split, frames in self._segments(index):
                if split == TRAINING:
                    yield frames[frames.label == Label.NORMAL]
                    if (taken := taken + len(frames)) >= _MOST_FRAMES_FOR_RULES:
                        break

    def _segments(self, index: int) -> Iterator[tuple[int, Frames]]:
        chunks, waiting = self._logs[index].chunks(), Frames.zeros(0)
        for split, length in cut_segments(self._kinds[index]):
            parts = [waiting]
            while sum(map(len, parts)) < length:
                parts.append(next(chunks))
            waiting = Frames.join(parts) if len(parts) > 1 else waiting
            yield split, waiting[:length]
            waiting = waiting[length:]
