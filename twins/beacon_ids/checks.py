"""Checks, before a run, that the way beacons are sent suits the way they are watched."""

from foundation.errors import SettingError
from foundation.units import SECOND
from sim.beacons.settings import BeaconSettings
from twins.beacon_ids.settings import TESTED_ERROR_M, WatchSettings, detector_names

MOST_SPEED_ERROR = 0.02
"""The largest on which the bundled models train."""


def check_watch(
    beacons: BeaconSettings, watch: WatchSettings, learns: bool, tick_ns: int
) -> list[str]:
    """Raises SettingError for what cannot work, and returns notes on what may surprise."""
    judges = learns or watch.detector is not None
    if beacons.revocation and not judges:
        cause = "nobody makes reports: set beacons.detector, or add a learning block"
        raise SettingError(cause, "revocation")
    if watch.detector == "kinematic-19" and beacons.rate != 1:
        raise SettingError("kinematic-19 takes any rate above 1 Hz for a flood", "rate")

    notes = []
    sensors = beacons.sensors
    if watch.detector in detector_names() and sensors.speed > MOST_SPEED_ERROR:
        notes.append(
            f"beacons.sensors.speed is above the {MOST_SPEED_ERROR} that {watch.detector} was made "
            "for; expect false flags"
        )
    if judges and (error := max(sensors.position, sensors.jitter)) > TESTED_ERROR_M:
        notes.append(
            f"twins allow for a position error of {error:g} m, so offsets under about "
            f"{6 * error:g} m may pass"
        )
    lifetime_ns = beacons.pseudonym_every
    if judges and lifetime_ns and lifetime_ns / SECOND * beacons.rate <= watch.flagging.abnormal:
        notes.append("pseudonyms change before a receiver has heard enough to flag one")
    if judges and tick_ns * beacons.rate > SECOND:
        notes.append(
            "`tick` is longer than the time between beacons, so claims jump; expect false flags"
        )
    return notes
