"""The scenario format, composed of the settings that each part keeps beside its code."""

import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from accelerators.settings import AcceleratorSettings
from foundation.errors import SettingError
from foundation.settings import Settings
from foundation.units import HOUR, MILLISECOND, MINUTE, SECOND, Duration
from scenarios.attacks import AnyAttack
from sim.beacons.settings import BeaconSettings
from sim.can.settings import BusSettings
from sim.radio.settings import RadioSettings
from sim.roads.settings import DrivingSettings, RoadSettings, RsuSettings
from twins.beacon_ids.settings import WatchSettings
from twins.beacon_ids.training.settings import BeaconTraining
from twins.can_ids.recipe import CanTraining
from twins.can_ids.settings import MonitorSettings
from twins.learning.settings import LearningSettings
from twins.responses.table import AnyResponse

FORMAT_VERSION = 1
MOST_VEHICLES = 100_000


def _number_as_text(name: Any) -> Any:
    return str(name) if type(name) is int else name


def _printable(name: str) -> str:
    if any(unicodedata.category(letter) in ("Cc", "Zl", "Zp") for letter in name):
        raise ValueError("a name cannot hold line breaks or control characters")
    return name


Name = Annotated[
    str,
    Field(min_length=1, max_length=100),
    BeforeValidator(_number_as_text),
    AfterValidator(_printable),
]


class CanSettings(MonitorSettings, BusSettings):
    """A vehicle's CAN network, and the detector that watches it."""


class V2xSettings(WatchSettings, BeaconSettings):
    """How vehicles send beacons, and what they do with those that they hear."""


class FleetLearning(LearningSettings, BeaconTraining):
    """Learning on the simulated clock. Round n opens at n × `round_every`."""

    task: Literal["beacons", "can"] = "beacons"
    """Which detector the fleet trains."""


class _Members(Settings):
    name: Name = "car"
    """What targets call the group. Its vehicles are `name/0`, `name/1` and so on."""
    count: Annotated[int, Field(ge=1, le=MOST_VEHICLES, strict=True)] = 1
    """How many vehicles."""


class Group(DrivingSettings, _Members):
    """Vehicles of one kind."""

    accelerator: AcceleratorSettings = Field(default_factory=AcceleratorSettings)
    """The hardware that runs the detectors."""
    can: CanSettings | None = Field(default_factory=CanSettings)
    """The CAN network. `null` leaves it out, which makes beacon studies much faster."""
    responses: Annotated[tuple[AnyResponse, ...], Field(max_length=100)] = ()
    """What the vehicles do about their alarms, as a list of names or blocks. They always `report`;
    list that to give it other thresholds than those of `beacons.flagging`."""

    @model_validator(mode="after")
    def _can_be_targeted(self) -> Self:
        if "/" in self.name:
            raise SettingError("a group's name cannot hold '/', which sets off the index", "name")
        return self


class Scenario(Settings):
    """A fleet, its world, and the attacks on it. Everything but `vehicles` has a default."""

    format_version: int = FORMAT_VERSION
    """The version of this format."""
    name: Name = "scenario"
    """Titles the results. Left out, it is the file's name."""
    description: str = ""
    """The question that the scenario answers."""
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = 0
    """With the other settings, it decides the whole run."""
    duration: Annotated[Duration, Field(gt=0, le=48 * HOUR)] = MINUTE
    """Simulated time."""
    tick: Annotated[Duration, Field(ge=10 * MILLISECOND, le=SECOND)] = 100 * MILLISECOND
    """How often the layers see each other's state. Frames keep their exact times within it."""
    roads: RoadSettings = Field(default_factory=RoadSettings)
    """The map."""
    rsus: RsuSettings = Field(default_factory=RsuSettings)
    """Roadside units."""
    radio: RadioSettings = Field(default_factory=RadioSettings)
    """The channel that carries beacons, and the path of model updates."""
    vehicles: Annotated[tuple[Group, ...], Field(min_length=1, max_length=1000)]
    """The fleet, as a list of groups."""
    beacons: V2xSettings = Field(default_factory=V2xSettings)
    """Beacons and their detector."""
    attacks: Annotated[tuple[AnyAttack, ...], Field(max_length=1000)] = ()
    """A list of attacks."""
    learning: FleetLearning | None = None
    """Federated training. Left out, nothing is trained."""
    can_training: CanTraining = Field(default_factory=CanTraining)
    """What `train can` and `prune` do with this scenario. `run` does not read it."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_other_versions(cls, block: Any) -> Any:
        version = block.get("format_version", FORMAT_VERSION) if isinstance(block, dict) else None
        if version not in (None, FORMAT_VERSION):
            cause = f"this version reads format {FORMAT_VERSION}, not {version!r}"
            raise SettingError(cause, "format_version")
        return block

    @model_validator(mode="before")
    @classmethod
    def _empty_blocks_take_defaults(cls, block: Any) -> Any:
        """`attacks:` with its entries commented out is a list with nothing in it."""
        blocks = ("roads", "rsus", "radio", "beacons", "attacks", "can_training")
        if not isinstance(block, dict):
            return block
        return {
            key: value for key, value in block.items() if value is not None or key not in blocks
        }

    @model_validator(mode="after")
    def _check_fleet(self) -> Self:
        names = [group.name for group in self.vehicles]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise SettingError(f"two groups are called {name!r}", "vehicles", index, "name")
        if self.fleet_size() > MOST_VEHICLES:
            raise SettingError(f"more than the limit of {MOST_VEHICLES:,} vehicles", "vehicles")
        return self

    def fleet_size(self) -> int:
        return sum(group.count for group in self.vehicles)

    def members(self) -> dict[str, range]:
        """Each group's vehicles, as indices into the fleet."""
        members, first = {}, 0
        for group in self.vehicles:
            members[group.name] = range(first, first + group.count)
            first += group.count
        return members

    def vehicle_names(self) -> list[str]:
        return [f"{group.name}/{index}" for group in self.vehicles for index in range(group.count)]

    def rounds_opening(self) -> int:
        """How many learning rounds open before the run ends."""
        if self.learning is None:
            return 0
        return min(self.learning.rounds, (self.duration - 1) // self.learning.round_every)

    def last_invitation(self) -> int:
        """The last moment at which vehicles are invited to train."""
        learning = self.learning
        if learning is None or learning.schedule == "async":
            return self.duration
        closing = self.rounds_opening() * learning.round_every + learning.waiting_ns
        return min(closing - learning.turn_ns, self.duration)
