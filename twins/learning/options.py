"""The optional blocks of `learning`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from foundation.errors import SettingError
from foundation.settings import Settings
from foundation.units import Duration


class PrivacySettings(Settings):
    """Differential privacy. Training stops before anyone's ε would pass `epsilon`."""

    unit: Literal["message", "vehicle"] = "message"
    """What is hidden: one `message` in one vehicle's data, by DP-SGD on the vehicle, or all that
    one `vehicle` holds, by clipped updates and noise at the server."""
    epsilon: Annotated[float, Field(ge=0.2, le=100)] = 2.0
    """Each client's budget, over all rounds. A message that several train on is spent by all."""
    delta: Annotated[float, Field(ge=1e-12, le=1e-3)] = 1e-5
    """The δ at which every ε is stated."""
    noise_multiplier: Annotated[float, Field(ge=0.01, le=1e6)] | None = None
    """The noise's standard deviation over `clip`. Left out, the budget lasts exactly all rounds."""
    clip: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0
    """The largest norm of a sample's gradient, or of a vehicle's update."""
    adaptive_clip: bool = False
    """Move `clip` towards the median update's norm. A tenth of the budget pays for it."""

    @model_validator(mode="after")
    def _adapts_only_updates(self) -> Self:
        if self.adaptive_clip and self.unit != "vehicle":
            raise SettingError(
                "follows the norms of whole updates; set unit: vehicle", "adaptive_clip"
            )
        return self


class PoisoningSettings(Settings):
    """Clients that try to spoil the model."""

    kind: Literal["label_flip", "sign_flip", "scaled", "backdoor"]
    """What they do."""
    share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The part of the clients that does it, rounded, and at least one."""
    boost: Annotated[float, Field(gt=0, le=1e6)] | None = None
    """What they multiply their update by. Left out: 1, 5, 50 and 5 for the four kinds."""


class CompressionSettings(Settings):
    """Smaller uploads. The encoded size sets the airtime."""

    top_k: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The part of an update's entries that is sent, largest first."""
    bits: Annotated[int, Field(ge=2, le=16)] | None = None
    """The bits of each entry, rounded at random without bias. Left out, entries are float32."""


class LabelSettings(Settings):
    """How twins' labels fall short of the ground truth. Held-out labels stay true."""

    delay: Duration = 0
    """How long after a message its label comes, and with it the sample."""
    noise: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The part of the messages that is given another class, the same one for every twin."""
