"""What a response can have a vehicle do. An action takes effect from the next tick."""

from typing import NamedTuple


class Report(NamedTuple):
    """Accuse a pseudonym that was heard in the last ten seconds to the authority."""

    vehicle: int
    time_ns: int
    pseudonym: int
    verdict: str


class Ignore(NamedTuple):
    """Take no notice of a pseudonym's beacons."""

    vehicle: int
    pseudonym: int
    until_ns: int


class Mute(NamedTuple):
    """Send no beacons."""

    vehicle: int
    until_ns: int


Action = Report | Ignore | Mute
