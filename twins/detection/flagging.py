"""The `beacons.flagging` block, which both the beacon detector and its responses read."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from foundation.errors import SettingError
from foundation.settings import Fraction, Settings


class AccusingSettings(Settings):
    abnormal: Annotated[int, Field(ge=1, le=64)] = 5
    """How many abnormal messages make a receiver accuse."""
    last: Annotated[int, Field(ge=1, le=64)] = 10
    """Among how many of the messages that it heard last."""

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.abnormal > self.last:
            cause = f"{self.abnormal} abnormal messages do not fit in the last {self.last}"
            raise SettingError(cause, "abnormal")
        return self


class FlaggingSettings(AccusingSettings):
    """A sender is flagged when `receivers` each judge `abnormal` of its `last` messages so."""

    receivers: Annotated[int, Field(ge=1, le=1000)] = 2
    """How many receivers must accuse one pseudonym."""
    confidence: Fraction = 0.9
    """How sure the model must be that a message is not normal for it to count."""
    probation: Annotated[int, Field(ge=0, le=10_000)] = 200
    """A twin accuses with a model from a learning round only if it passes this many of the
    twin's own normal samples without a fault. 0 trusts every model."""
