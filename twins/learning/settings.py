"""The settings of federated learning, and the combinations of them that cannot work."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from accelerators.settings import AcceleratorSettings
from foundation.errors import SettingError
from foundation.settings import Settings, one_of
from foundation.units import SECOND, Duration
from twins.learning.options import (
    CompressionSettings,
    LabelSettings,
    PoisoningSettings,
    PrivacySettings,
)
from twins.learning.strategies import LINEAR, STRATEGIES

Conflict = tuple[str, str]
"""The key at fault, and why."""


class TrainingSettings(Settings):
    """How a model is trained, with or without a simulated clock."""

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
            return {"balance": unit == "vehicle"} | block
        return block

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        for key, cause in self.conflicts():
            raise SettingError(cause, key)
        return self

    def releases(self) -> int:
        """The most updates that one client can send."""
        return self.rounds

    def fusable(self) -> bool:
        """Whether the fused trainer could run it."""
        return self.device == "cpu"

    def conflicts(self) -> Iterator[Conflict]:
        if self.keep == "if_better" and not self.local_test:
            yield "keep", "`if_better` compares local tests: set local_test above 0"
        if self.trainer == "fused" and not self.fusable():
            yield "trainer", "the fused trainer runs built-in models on the CPU only"
        if self.strategy == "bulyan" and self.tolerate >= 0.25:
            yield "tolerate", "Bulyan needs over four updates for each attacker; stay under 0.25"
        if self.secure_aggregation:
            yield from self._secure_conflicts()
        if self.privacy:
            yield from self._privacy_conflicts(self.privacy)

    def _secure_conflicts(self) -> Iterator[Conflict]:
        hidden = "secure aggregation shows the server only the sum"
        if self.strategy not in LINEAR:
            yield "strategy", f"{self.strategy} may compare single updates, but {hidden}"
        if self.compression:
            yield "compression", "masks fill every bit of an update, so a masked one cannot shrink"
        if self.local_test:
            yield "local_test", f"each client would report its own score, but {hidden}"
        if self.privacy and self.privacy.adaptive_clip:
            yield "secure_aggregation", f"adaptive clipping needs each update's norm, but {hidden}"
        if self.clients_per_round == 1:
            yield "clients_per_round", "the sum of one update is that update"

    def _privacy_conflicts(self, privacy: PrivacySettings) -> Iterator[Conflict]:
        if self.local_test:
            yield "local_test", "its scores, and choosing rounds by them, would leak beyond ε"
        if privacy.unit == "vehicle":
            if self.strategy not in LINEAR:
                yield "strategy", f"the noise protects a mean, and {self.strategy} may not take one"
            return
        if self.balance:
            yield "balance", "class weights let one label change every sample's gradient"
        if not self.fusable() or self.trainer == "torch":
            yield "privacy", "DP-SGD runs on the fused trainer: a built-in model, on the CPU"


class LearningSettings(TrainingSettings):
    """Learning on the simulated clock. Round n opens at n × `round_every`."""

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

    @property
    def waiting_ns(self) -> int:
        """How long a round stays open."""
        return self.deadline or self.round_every

    @property
    def turn_ns(self) -> int:
        """How long an invited vehicle has."""
        return self.waiting_ns // (self.rsu_rounds if self.schedule == "rsu" else 1)

    def releases(self) -> int:
        return self.rounds * (self.rsu_rounds if self.schedule == "rsu" else 1)

    def conflicts(self) -> Iterator[Conflict]:
        yield from super().conflicts()
        schedule, privacy = self.schedule, self.privacy
        if self.deadline is not None and self.deadline > self.round_every:
            yield "deadline", "a round must close before the next one opens"
        if privacy and privacy.unit == "message" and self.training_at == "twin":
            cause = "uploads raw samples, which per-message privacy must keep on the vehicle"
            yield "training_at", f"`twin` {cause}; train on board, or set privacy.unit: vehicle"
        if schedule != "rounds":
            one_cohort = f"needs one cohort that answers together, which `{schedule}` does not have"
            if self.secure_aggregation:
                yield "secure_aggregation", one_cohort
            if privacy and privacy.unit == "vehicle":
                yield "privacy", f"per-vehicle privacy {one_cohort}"
            if self.training_at == "twin":
                yield "training_at", "off-board twins are wired to the server; use schedule: rounds"
            if self.keep == "if_better":
                yield "keep", f"comparing rounds {one_cohort}"
        if schedule == "async":
            if self.deadline is not None:
                yield "deadline", "asynchronous updates have none; see max_staleness"
            if self.buffer > min(self.clients_per_round or 10**9, self.clients or 10**9):
                yield "buffer", "is larger than the number of clients, so it would never fill"
        if self.compression and (schedule == "personal" or self.training_at == "twin"):
            yield "compression", "no update crosses the radio here"
        if schedule == "personal":
            for key in ("privacy", "poisoning"):
                if getattr(self, key):
                    yield key, "a personal model never leaves its vehicle"
            if self.strategy not in ("fedavg", "fedprox"):
                yield "strategy", "personal models are never aggregated"
