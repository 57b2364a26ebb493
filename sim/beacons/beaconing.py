"""The fleet's beacons: scheduled, sensed, taken from the bus where asked, and forged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sim.attacks import Campaign
from sim.beacons.attackers import Attackers
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.forgery import Forgers
from sim.beacons.messages import (
    CAN_INDUCED,
    COLUMNS,
    HEADING,
    LABELS,
    NORMAL,
    VELOCITY,
    veins_origin,
)
from sim.beacons.schedule import Schedule
from sim.beacons.sensors import Sensors
from sim.beacons.settings import BeaconSettings
from sim.beacons.truth import Beacons, Senders
from sim.fleet import Motion
from sim.recorder import Recorder

if TYPE_CHECKING:
    from sim.can.bus_speed import BusSpeed
    from sim.radio.radio import Receptions

_TICKS_A_WRITE = 32  # a write of 22 columns costs more than a small tick's sending
_STALE_TOLERANCE = 0.5
"""In m/s. A stale speed that is still this near the truth has falsified nothing."""


class Beaconing:
    """Makes each tick's messages. Without a recorder it writes no tables."""

    def __init__(
        self,
        settings: BeaconSettings,
        names: Sequence[str],
        campaigns: Sequence[Campaign[BeaconAttack]],
        bounds: Sequence[float],
        seed: int,
        recorder: Recorder | None = None,
    ) -> None:
        corners = np.reshape(bounds, (2, 2)).astype(float)
        self._attackers = Attackers(settings, names, campaigns, corners, seed)
        plans, classes = self._attackers.plans, self._attackers.classes
        self.senders = Senders(tuple(names), classes, np.full(len(names), -1))
        self._origin = veins_origin(corners[0])
        self._schedule = Schedule(settings, plans, names, seed)
        self._sensors = Sensors(settings.sensors, names, seed)
        self.forgers = Forgers(plans, names, seed)
        self._sent_by_label = np.zeros(len(LABELS), np.int64)
        self._sent = self._received = 0
        self._unwritten: list[Beacons] = []
        self._table = self._receptions = None
        self._recorder = recorder
        if recorder is not None:
            self._table = recorder.table("beacons", **COLUMNS)
        if recorder is not None and settings.record_receptions:
            self._receptions = recorder.table("receptions", message_id=np.int64, vehicle=np.int32)

    def send(
        self, start_ns: int, end_ns: int, motion: Motion, bus_speeds: Sequence["BusSpeed"] = ()
    ) -> Beacons:
        """The messages of [start, end), given the motion at its start."""
        time_ns, sender, pseudonym, place = self._schedule.due(start_ns, end_ns, motion.active)
        truth, claim = self._sensors.read(sender, time_ns, motion, start_ns)
        message_id = np.arange(self._sent, self._sent + len(sender))
        label = np.full(len(sender), NORMAL, np.int8)
        sender_class = self.senders.classes[sender]
        sent = Beacons(message_id, time_ns, sender, pseudonym, label, sender_class, claim, truth)
        if len(sent):
            for bus_speed in bus_speeds:
                self._take_speed_from_bus(sent, bus_speed)
            self.forgers.forge(sent, place)
            self._attackers.rewrite(sent)
            self._account(sent)
        return sent

    def hear(self, sent: Beacons, heard: "Receptions") -> None:
        """Note who received what; attackers that replay feed on it."""
        self._received += len(heard.message)
        self.forgers.overhear(sent, heard.message, heard.receiver)
        if self._receptions:
            message_id = sent.message_id[heard.message]
            self._receptions.append(message_id=message_id, vehicle=heard.receiver)

    def finish(self) -> None:
        """Write the last messages."""
        self._write()

    def summary(self) -> dict[str, Any]:
        counts = zip(LABELS, self._sent_by_label.tolist(), strict=True)
        return {
            "sent": self._sent,
            "received": self._received,
            "sent_by_class": {name: count for name, count in counts if count},
            "origin_m": self._origin.tolist(),
        }

    def _take_speed_from_bus(self, sent: Beacons, bus_speed: "BusSpeed") -> None:
        """Claim the speed last seen on the bus, along the direction of travel."""
        rows = np.flatnonzero(np.isin(sent.sender, bus_speed.vehicles))
        if not len(rows):
            return
        readings = bus_speed.at(sent.sender[rows], sent.time_ns[rows])
        wrong = np.abs(readings.speed - np.hypot(*sent.truth[rows, VELOCITY].T)) > _STALE_TOLERANCE
        false = readings.forged | (readings.stale & wrong)
        sent.label[rows[false]] = CAN_INDUCED
        if self._recorder and false.any():
            time_ns, forger = sent.time_ns[rows[false]], readings.campaign[false].tolist()
            stale_ns = time_ns - readings.age_ns[false] + int(bus_speed.stale_ns)
            types = {"time_ns": np.int64, "vehicle": np.int32, "attack": np.int32}
            self._recorder.table("can_induced", **types, since_ns=np.int64).append(
                time_ns=time_ns,
                vehicle=sent.sender[rows[false]],
                attack=[None if each < 0 else each for each in forger],
                since_ns=np.minimum(time_ns, stale_ns),
            )
        seen = ~np.isnan(readings.speed)
        velocity = readings.speed[seen, None] * sent.truth[rows[seen], HEADING]
        sent.claim[rows[seen], VELOCITY] = velocity

    def _account(self, sent: Beacons) -> None:
        self._sent += len(sent)
        self._sent_by_label += np.bincount(sent.label, minlength=len(LABELS))
        first_lie_ns = self.senders.first_lie_ns
        lies = np.flatnonzero((sent.label != NORMAL) & (first_lie_ns[sent.sender] < 0))
        if len(lies):
            liars, first = np.unique(sent.sender[lies], return_index=True)
            first_lie_ns[liars] = sent.time_ns[lies[first]]
        if self._table:
            self._unwritten.append(sent)
            if len(self._unwritten) == _TICKS_A_WRITE:
                self._write()

    def _write(self) -> None:
        if self._table and self._unwritten:
            self._table.append(**Beacons.joined(self._unwritten).columns())
            self._unwritten.clear()
