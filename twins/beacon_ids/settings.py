"""What a twin does with the beacons that it hears."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from foundation.errors import SettingError
from foundation.settings import Fraction, Settings, bundled_names, bundled_or_file
from foundation.units import SECOND
from sim.beacons.settings import Sensing
from twins.detection.detectors import BEACON_DETECTORS, RULES

MODELS = Path(__file__).parent / "models"
MODEL_SUFFIX = ".safetensors"
BEACON_DETECTORS.reserved.update(bundled_names(MODELS, MODEL_SUFFIX))

MOST_LAGS = 10
TESTED_ERROR_M = 5.0
"""Up to this position error, offsets of 30 m can be found."""
TRACK_MEMORY_NS = 60 * SECOND
"""A message older than this is no part of a window, and a pseudonym this quiet is forgotten."""


@dataclass(frozen=True)
class WindowSpec:
    """What a detector reads: a kind of features, over a message and up to `lags` before it."""

    features: str
    lags: int


def detector_names() -> list[str]:
    return [*bundled_names(MODELS, MODEL_SUFFIX), RULES]


class FlaggingSettings(Settings):
    """A sender is flagged when `receivers` each judge `abnormal` of its `last` messages so."""

    receivers: Annotated[int, Field(ge=1, le=1000)] = 2
    """How many receivers must accuse one pseudonym."""
    abnormal: Annotated[int, Field(ge=1, le=64)] = 5
    """How many abnormal messages make a receiver accuse."""
    last: Annotated[int, Field(ge=1, le=64)] = 10
    """Among how many of the messages that it heard last."""
    confidence: Fraction = 0.9
    """How sure the model must be that a message is not normal for it to count."""
    probation: Annotated[int, Field(ge=0, le=10_000)] = 200
    """A twin accuses with a model from a learning round only if it passes this many of the
    twin's own normal samples without a fault. 0 trusts every model."""

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.abnormal > self.last:
            cause = f"{self.abnormal} abnormal messages do not fit in the last {self.last}"
            raise SettingError(cause, "abnormal")
        return self


class WatchSettings(Sensing):
    detector: (
        Annotated[str, bundled_or_file("beacon detector", MODELS, MODEL_SUFFIX, BEACON_DETECTORS)]
        | None
    ) = None
    """What twins start with: a bundled model, a model file, `rules` or a plug-in's detector. Left
    out, a twin judges nothing until a learning round gives it a model."""
    use_map: bool = True
    """Whether twins know the roads, and so how far a claim lies from them."""
    flagging: FlaggingSettings = Field(default_factory=FlaggingSettings)
    """When verdicts become a flag."""
    samples_kept: Annotated[int, Field(ge=10, le=1_000_000)] = 4096
    """The most training samples that a twin keeps; the oldest go first."""
    held_out: Annotated[float, Field(gt=0, le=0.9)] = 0.2
    """The part of each class's senders that no twin trains on."""
