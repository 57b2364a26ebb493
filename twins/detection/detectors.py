"""What a detector is, and the table of those that are classes and not model files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accelerators.shapes import Shapes
from foundation.plugins import Plugin, Registry
from sim.can.frames import WireFrames
from twins.detection import WINDOW

NORMAL = "normal"
RULES = "rules"
"""The name of the plain baseline, for either kind of detector."""
LONGEST_PAYLOAD = 64

_MOST_VERDICTS = 100
_CERTAIN = 20.0  # as a logit
_FRAME = np.dtype(
    [
        ("time_ns", np.int64),
        ("can_id", np.uint32),
        ("flags", np.uint8),
        ("length", np.uint8),
        ("data", np.uint8, LONGEST_PAYLOAD),
    ],
    align=True,
)


class Detector(ABC):
    """Gives each window of what a vehicle observes one of its `verdicts`."""

    @property
    @abstractmethod
    def verdicts(self) -> Sequence[str]:
        """They include `normal`. Any other is an alarm."""

    @property
    def macs(self) -> int:
        """The work of one verdict in multiply-accumulates, which sets its simulated cost."""
        return 100

    def classify(self, windows: Any, /) -> NDArray[Any]:
        """For each window, an index of `verdicts`."""
        raise NotImplementedError("a detector needs a method `classify`")


class CanWindows(NamedTuple):
    """Each array has a row for a window. All but `vehicle` have a column for each frame in it."""

    vehicle: NDArray[np.int64]
    """Which of the detector's vehicles it is from. Each one's windows come in time order."""
    time_ns: NDArray[np.int64]
    can_id: NDArray[np.uint32]
    flags: NDArray[np.uint8]
    length: NDArray[np.uint8]
    data: NDArray[np.uint8]
    """(windows, 48, 64), and zero past a frame's length."""


class CanVerdicts(NamedTuple):
    verdict: NDArray[np.uint8]
    """Indices of the detector's `verdicts`; 0 is normal."""
    fine: NDArray[np.bool_]
    """Whether the window took the slower second stage of a coarse-to-fine network."""


class CanDetector(Detector):
    """Watches the buses of some vehicles of one model. Its first verdict is `normal`.

    `classify` gets `CanWindows`. A detector that keeps a history of frames, or wants more speed,
    replaces `rows` and `judge` instead.
    """

    shapes: Shapes | None = None
    """A binarised network's layers, which the accelerator runs. Without them, `macs` counts."""

    def __init__(self, vehicles: int = 1) -> None:
        self.vehicles = vehicles

    @property
    def armed(self) -> NDArray[np.bool_] | None:
        """The vehicles that have a model to run, or None if all have."""
        return None

    def learn(self, normal: Iterable[WireFrames]) -> None:
        """Called once before any window, with stretches of this car's attack-free traffic."""

    def rows(self, frames: WireFrames, offsets: NDArray[np.int64]) -> NDArray[Any]:
        """What it keeps of each frame. Vehicle i's run from `offsets[i]` to `offsets[i + 1]`."""
        rows = np.zeros(len(frames), _FRAME)
        for name in ("time_ns", "can_id", "flags", "length"):
            rows[name] = getattr(frames, name)
        rows["data"][:, : frames.data.shape[1]] = frames.data
        return rows

    def judge(
        self, rows: NDArray[Any], starts: NDArray[np.int64], vehicle: NDArray[np.int64]
    ) -> CanVerdicts:
        """Verdicts on the windows that begin at `starts`."""
        frames = starts[:, None] + np.arange(WINDOW)
        windows = CanWindows(vehicle, *(rows[name][frames] for name in CanWindows._fields[1:]))
        return CanVerdicts(self.classify(windows), np.zeros(len(starts), np.bool_))


class BeaconDetector(Detector):
    """Judges a beacon by its `features` over up to `lags` earlier ones of the same pseudonym.

    `classify` gets an array of (windows, steps, features). A detector that can say how sure it
    is replaces `scores` instead. Its verdicts are names of misbehaviours.
    """

    features: str
    lags: int

    def scores(self, windows: NDArray[np.float32], /) -> NDArray[np.float32]:
        """Logits, (windows, verdicts)."""
        return certain(self.classify(windows), len(self.verdicts))


CAN_DETECTORS: Registry[type[CanDetector]] = Registry(
    "DETECTORS", "detector", {RULES: "twins.can_ids.runtime.rules:RuleDetector"}, CanDetector
)
BEACON_DETECTORS: Registry[type[BeaconDetector]] = Registry(
    "DETECTORS", "detector", {RULES: "twins.beacon_ids.rules:PlausibilityRules"}, BeaconDetector
)


def certain(verdict: NDArray[Any], verdicts: int) -> NDArray[np.float32]:
    """Logits that leave no doubt."""
    return np.asarray(_CERTAIN * np.eye(verdicts)[verdict], np.float32)


def check_description(detector: Detector, plugin: Plugin) -> tuple[tuple[str, ...], int]:
    """A plug-in's `verdicts` and `macs`, once they are known to make sense."""
    with plugin.blamed("to describe itself"):
        names, macs = tuple(detector.verdicts), detector.macs
    words = all(isinstance(name, str) and name for name in names)
    if (
        not words
        or names[:1] != (NORMAL,)
        or not 1 < len(set(names)) == len(names) <= _MOST_VERDICTS
    ):
        wanted = f"2 to {_MOST_VERDICTS} different words, of which the first is {NORMAL!r}"
        raise plugin.fault(f"must have as `verdicts` {wanted}")
    if not isinstance(macs, int | np.integer) or not 0 < macs < 10**12:
        raise plugin.fault(f"must have a positive whole number as `macs`, not {macs!r}")
    return names, int(macs)


def check_verdicts(given: Any, windows: int, verdicts: int, plugin: Plugin) -> NDArray[np.uint8]:
    """Kernels check no bounds, so a plug-in's answer is checked here."""
    with plugin.blamed("to give an array"):
        verdict = np.asarray(given)
    if verdict.shape != (windows,) or verdict.dtype.kind not in "biu":
        cause = f"must give one whole number for each of {windows} windows"
        raise plugin.fault(f"{cause}, but gave {verdict.dtype} values of shape {verdict.shape}")
    if (strange := verdict[(verdict < 0) | (verdict >= verdicts)]).size:
        raise plugin.fault(f"gave the verdict {strange[0]}, but has only {verdicts} `verdicts`")
    return verdict.astype(np.uint8)
