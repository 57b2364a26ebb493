"""The scenario's `learning` block."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from accelerators.settings import AcceleratorSettings
from foundation.settings import Settings, one_of
from foundation.units import SECOND, Duration
from twins.beacon_ids.features.table import FEATURES
from twins.beacon_ids.networks import MODELS
from twins.beacon_ids.settings import MOST_LAGS
from twins.learning.conflicts import clock_conflicts, refuse, training_conflicts
from twins.learning.options import (
    CompressionSettings,
    LabelSettings,
    PoisoningSettings,
    PrivacySettings,
)
from twins.learning.strategies import STRATEGIES


class TrainingSettings(Settings):
    """What is trained and how, with or without a simulated clock."""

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
    strategy: Annotated[str, one_of("strategy", STRATEGIES)] = "fedavg"
    """The Flower strategy: `fedavg`, `fedprox`, `fedadam`, `krum`, `multikrum`, `median`,
    `trimmed_mean`, `bulyan` or a plug-in's."""
    rounds: Annotated[int, Field(ge=1, le=100_000)] = 5
    """Rounds of federated training."""
    clients_per_round: Annotated[int, Field(ge=1)] | None = None
    """The most clients invited to a round. Left out, all that can take part are."""
    local_epochs: Annotated[int, Field(ge=1, le=1_000)] = 1
    """Passes over its own samples that a client makes in a round."""
    batch_size: Annotated[int, Field(ge=1, le=4_096)] = 64
    """Samples in a step of Adam."""
    learning_rate: Annotated[float, Field(gt=0, le=10)] = 0.001
    """Adam's step size in the first round."""
    final_learning_rate: Annotated[float, Field(gt=0, le=10)] | None = None
    """The last round's step size, reached along a cosine. Left out, the rate is constant."""
    balance: bool = True
    """Weight the loss so that each class that a client holds counts equally."""
    local_test: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """The share of its samples that a client keeps for testing."""
    keep: Literal["always", "if_better"] = "always"
    """`if_better` drops a round unless the clients' mean local accuracy beats the last round's."""
    trainer: Literal["auto", "fused", "torch"] = "auto"
    """`fused` is compiled and `torch` is eager PyTorch; `auto` is fused wherever it can be."""
    precision: Literal["fp32", "bf16"] = "fp32"
    """`bf16` rounds the inputs of large matrix products, on hardware that has that format."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the host computes the training. It does not change simulated time."""
    proximal_mu: Annotated[float, Field(gt=0, le=1e3)] = 0.01
    """How strongly `fedprox` holds a client near the global model."""
    server_learning_rate: Annotated[float, Field(gt=0, le=10)] = 0.03
    """The step size of `fedadam`."""
    tolerate: Annotated[float, Field(ge=0, lt=0.5)] = 0.2
    """The part of a round's updates that a robust strategy expects to be poisoned."""
    privacy: PrivacySettings | None = None
    """Differential privacy. It changes the defaults of `scaler` and `balance` to ones that fit."""
    poisoning: PoisoningSettings | None = None
    """Clients that attack the training."""
    compression: CompressionSettings | None = None
    """Smaller uploads."""
    secure_aggregation: bool = False
    """Mask updates so that the server sees only their sum. Over half of a cohort must arrive."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_keep_privacy(cls, block: Any) -> Any:
        if isinstance(block, dict) and (privacy := block.get("privacy")) is not None:
            unit = (
                privacy.get("unit") if isinstance(privacy, dict) else getattr(privacy, "unit", None)
            )
            return {"scaler": "none", "balance": unit == "vehicle"} | block
        return block

    @model_validator(mode="after")
    def _refuse_training_conflicts(self) -> Self:
        refuse(training_conflicts(self))
        return self

    def releases(self) -> int:
        """The most updates that one client can send."""
        return self.rounds


class LearningSettings(TrainingSettings):
    """Learning on the simulated clock. Round n opens at n × `round_every`."""

    task: Literal["beacons", "can"] = "beacons"
    """Which detector the fleet trains."""
    clients: Annotated[int, Field(ge=1)] | None = None
    """How many vehicles ever train; a larger count keeps those of a smaller. Left out, all do.
    The others still receive the model."""
    round_every: Annotated[Duration, Field(ge=SECOND)] = 30 * SECOND
    """The time between the openings of rounds, and before the first."""
    deadline: Annotated[Duration, Field(gt=0)] | None = None
    """How long a round waits for updates. Left out, until the next one opens."""
    schedule: Literal["rounds", "rsu", "async", "personal"] = "rounds"
    """`rounds` at the server, short rounds at each `rsu` first, `async` buffered updates, or
    `personal` fine-tuning of the starting model with no aggregation."""
    rsu_rounds: Annotated[int, Field(ge=1, le=100)] = 3
    """With `rsu`: the units' rounds within each of the server's."""
    buffer: Annotated[int, Field(ge=1, le=10_000)] = 10
    """With `async`: the updates that make a round."""
    max_staleness: Annotated[int, Field(ge=0)] = 20
    """With `async`: an update is given up once this many rounds have passed it by."""
    training_at: Literal["vehicle", "twin"] = "vehicle"
    """On board, or at an isolated off-board `twin` to which the vehicle uploads its samples."""
    twin_accelerator: AcceleratorSettings = Field(
        default_factory=lambda: AcceleratorSettings(device="gpu")
    )
    """What an off-board twin trains on. The default device is `gpu`."""
    labels: LabelSettings | None = None
    """Late or wrong labels. Left out, twins get the ground truth at once."""

    @field_validator("twin_accelerator", mode="before")
    @classmethod
    def _on_the_gpu_unless_named(cls, block: object) -> object:
        return {"device": "gpu", **block} if isinstance(block, dict) else block

    @model_validator(mode="after")
    def _refuse_clock_conflicts(self) -> Self:
        refuse(clock_conflicts(self))
        return self

    def releases(self) -> int:
        return self.rounds * (self.rsu_rounds if self.schedule == "rsu" else 1)
