"""How vehicles send beacons, and how the authority answers reports."""

from typing import Annotated, Literal

from pydantic import Field

from foundation.settings import Settings
from foundation.units import MINUTE, SECOND, Duration, Frequency, Length, Size


class SensorSettings(Settings):
    """Errors of honest claims, as standard deviations."""

    position: Annotated[Length, Field(le=50)] = 0.5
    """The slowly wandering position error, on each axis."""
    wander: Annotated[Duration, Field(ge=SECOND)] = 8 * SECOND
    """The time over which position and heading errors become independent."""
    jitter: Annotated[Length, Field(le=50)] = 0.02
    """Position error that is new in every message."""
    speed: Annotated[float, Field(ge=0, le=0.2)] = 0.0016
    """The error of speed and acceleration, as a part of their size."""
    heading_degrees: Annotated[float, Field(ge=0, le=45)] = 2.0
    """The error of the heading."""


class RevocationSettings(Settings):
    quorum: Annotated[int, Field(ge=1, le=1000)] = 3
    """How many different vehicles must report a sender."""
    within: Annotated[Duration, Field(gt=0)] = 5 * MINUTE
    """How long a report counts, from the moment it was made."""


class Sensing(Settings):
    """Shared by sending and watching, as a twin knows the errors of its own sensors."""

    sensors: SensorSettings = Field(default_factory=SensorSettings)
    """The errors of honest claims. Twins allow for this much position error in what they hear."""


class BeaconSettings(Sensing):
    rate: Annotated[Frequency, Field(ge=1, le=10)] = 1.0
    """Beacons that an honest vehicle sends each second."""
    size: Annotated[Size, Field(ge=50, le=2000)] = 190
    """The payload of a beacon."""
    preset: Literal["veremi"] | None = None
    """`veremi` gives attacks that data set's ranges, with its always-positive offsets."""
    pseudonym_every: Annotated[Duration, Field(ge=SECOND)] | None = None
    """How often each vehicle takes a new pseudonym. Left out, it keeps one."""
    revocation: RevocationSettings | None = None
    """The authority that revokes reported senders. Left out, nobody is revoked."""
    record_receptions: bool = False
    """Write who heard each beacon to the `receptions` table."""
