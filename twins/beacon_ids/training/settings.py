"""What a beacon detector adds to the settings of federated training."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from foundation.settings import Settings, one_of
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.networks import MODELS
from twins.beacon_ids.settings import MOST_LAGS
from twins.learning.settings import Conflict, TrainingSettings


class _NetworkSettings(Settings):
    model: Annotated[str, one_of("model", MODELS)] = "lstm-3l"
    """The network that judges beacons: a built-in one or a plug-in's."""
    features: Annotated[str, one_of("features", FEATURES)] = "motion"
    """What the network sees: `raw` positions and speeds, or residuals between claims."""
    lags: Annotated[int, Field(ge=1, le=MOST_LAGS)] = 2
    """Earlier messages of the same sender in each window."""
    window: Literal["sequence", "flat"] = "sequence"
    """Whether a built-in GRU or LSTM reads a window message by message, or as one row."""
    scaler: Annotated[str, one_of("scaler", ("standard", "minmax", "robust", "none"))] = "standard"
    """How features are scaled: `standard`, `minmax`, `robust` or `none`."""
    init: Literal["glorot", "thresholds"] = "glorot"
    """A built-in network's first weights. `thresholds` learns much faster from `raw` features."""


class BeaconTraining(TrainingSettings, _NetworkSettings):
    """Which network is trained, on which features, and how."""

    @model_validator(mode="before")
    @classmethod
    def _no_scaler_under_privacy(cls, block: Any) -> Any:
        private = isinstance(block, dict) and block.get("privacy") is not None
        return {"scaler": "none"} | block if private else block

    def fusable(self) -> bool:
        return super().fusable() and self.model in MODELS.built_in

    def conflicts(self) -> Iterator[Conflict]:
        if self.features == "plausibility":
            yield "features", "`plausibility` is the input of `rules`, and no network can read it"
        if self.privacy:
            if self.scaler != "none":
                yield "scaler", "fitting it reveals private data that ε does not count; use `none`"
            if self.features == "raw":
                yield "features", "`raw` needs a fitted scaler, which privacy forbids; use `motion`"
            if self.privacy.unit == "message" and FEATURES[self.features].reads_replays:
                yield "features", "replays let one message change any number of windows"
        yield from super().conflicts()
