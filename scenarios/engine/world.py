"""The world, the twins in it and their scoring, joined on one SimPy clock."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any

import simpy

from foundation.units import SECOND
from scenarios.engine.learning import LEARNERS, Learning, Tick
from scenarios.plan import Plan
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.beaconing import Beaconing
from sim.beacons.truth import Beacons
from sim.can.attacks.base import CanAttack
from sim.can.buses import Buses
from sim.can.car import Car
from sim.can.drives import record_drive
from sim.can.frames import Label, WireFrames
from sim.radio.network import AccessNetwork
from sim.radio.radio import Radio
from sim.recorder import Recorder
from sim.results.scene import TrackLog, record_scene
from sim.roads.mobility import build_mobility
from sim.roads.rsus import place_rsus
from twins.detection.observations import AirObservation, BusObservation, Observations
from twins.learning.jobs import Executor
from twins.responses.actions import Report
from twins.responses.authority import Authority
from twins.scoring.actions import ActionLog
from twins.scoring.air import AirScores
from twins.scoring.buses import BusScores
from twins.twins import Equipment, Twins, WatchedBus

_TEST_DRIVES = 24  # Each has its own ECU phases, which decide how long a frame can be held up.
_TEST_DRIVE_NS = 8 * SECOND


class World:
    def __init__(self, plan: Plan, recorder: Recorder, executor: Executor | None) -> None:
        scenario, names, seed = plan.scenario, plan.names, plan.scenario.seed
        beacons, members = scenario.beacons, scenario.members()
        on_buses = plan.campaigns_of(CanAttack)  # type: ignore[type-abstract]
        on_air = plan.campaigns_of(BeaconAttack)
        self._scenario, self._env = scenario, simpy.Environment()

        groups = [(group, group.count) for group in scenario.vehicles]
        self._mobility = build_mobility(plan.roads, groups, names, seed)
        self._rsus = place_rsus(scenario.rsus, plan.roads)
        self._radio = Radio(scenario.radio, beacons.size, names, seed)
        self._network = AccessNetwork(self._env, scenario.radio, self._rsus, self._mobility.motion)
        self._buses = {
            group: Buses(car, members[group], names, on_buses, seed, recorder)
            for group, car in plan.cars.items()
        }
        self._beaconing = Beaconing(beacons, names, on_air, plan.roads.bounds, seed, recorder)
        senders = self._beaconing.senders

        self._twins = Twins(self._equipment(), beacons, plan.roads.distance_from_road)
        self._authority = Authority(beacons.flagging.receivers, beacons.revocation, len(names))
        self._learning: Learning | None = None
        self._federation = None
        if scenario.learning and executor:
            from twins.learning.federation import Federation

            self._learning = LEARNERS[scenario.learning.task](plan, self._twins, senders)
            self._federation = Federation(
                self._env, scenario.learning, self._learning.task, self._network, executor, names,
                seed, recorder, self._twins.devices,
            )  # fmt: skip

        self._bus_scores = BusScores(self._buses, self._twins.monitors, on_buses, recorder)
        self._air_scores = AirScores(senders, recorder)
        self._actions, self._tracks = ActionLog(recorder), TrackLog(recorder)
        record_scene(recorder, members, names, plan.roads, self._rsus, plan.campaigns)

    @property
    def trainer(self) -> str | None:
        """The back end and precision that compute the training."""
        return self._learning.trainer if self._learning else None

    def run(self, on_tick: Callable[[int], None]) -> dict[str, Any]:
        """Simulate to the end, and return each layer's summary."""
        self._env.run(until=self._env.process(self._ticks(on_tick)))
        self._finish(self._scenario.duration)
        no_learning = {"rounds_completed": 0, "accuracy": None}
        return {
            "can": self._bus_scores.summary(),
            "v2x": self._beaconing.summary() | self._air_scores.summary(self._authority),
            "learning": self._federation.summary() if self._federation else no_learning,
            "traffic": self._mobility.summary(),
            "radio": self._radio.summary(),
            "rsus": self._rsus.summary(),
            "transfers": self._network.summary(),
        }

    def _ticks(self, on_tick: Callable[[int], None]) -> Generator[simpy.Event, None, None]:
        duration, tick = self._scenario.duration, self._scenario.tick
        for start_ns in range(0, duration, tick):
            end_ns = min(start_ns + tick, duration)
            self._tracks.record(start_ns, self._mobility.motion)
            yield self._env.timeout(end_ns - start_ns)
            self._tick(start_ns, end_ns)
            on_tick(end_ns)

    def _tick(self, start_ns: int, end_ns: int) -> None:
        """Work out what happened since the last tick, from the motion at its start."""
        motion = self._mobility.motion
        traffic = {group: buses.advance(end_ns, motion) for group, buses in self._buses.items()}
        sent, air = self._broadcast(start_ns, end_ns)

        seen = {
            group: BusObservation(each.frames.on_the_wire(), each.offsets)
            for group, each in traffic.items()
        }
        verdicts = self._twins.observe(Observations(end_ns, seen, air))
        actions = self._twins.respond(verdicts.alarms)
        reports = [action for action in actions if isinstance(action, Report)]
        rulings = self._authority.rule(end_ns, reports, self._network.connected)

        labels = self._bus_scores.score(start_ns, traffic, verdicts.buses)
        self._air_scores.score(end_ns, sent, verdicts.air, rulings)
        self._actions.record(end_ns, actions)
        if self._learning:
            self._learning.collect(Tick(air, verdicts, sent, labels))

        self._mobility.advance(end_ns)
        self._network.advance(end_ns, motion)

    def _broadcast(self, start_ns: int, end_ns: int) -> tuple[Beacons, AirObservation]:
        """A tick's beacons as they really were, and as their receivers have them."""
        motion = sending = self._mobility.motion
        if (muted := self._twins.muted(start_ns)).any():
            sending = replace(motion, active=motion.active & ~muted)
        speeds = [buses.bus_speed for buses in self._buses.values() if buses.bus_speed]
        sent = self._beaconing.send(start_ns, end_ns, sending, speeds)
        heard = self._radio.broadcast(sent.time_ns, sent.sender, motion)
        self._beaconing.hear(sent, heard)
        self._authority.certify(end_ns, sent.pseudonym, sent.sender)
        revoked = self._authority.on_lists(heard.message, heard.receiver)
        claims = sent.time_ns, sent.pseudonym, sent.claim
        return sent, AirObservation(*claims, heard.message, heard.receiver, revoked)

    def _finish(self, end_ns: int) -> None:
        """Close the open round, and write the tables' last rows."""
        self._tracks.record(end_ns, self._mobility.motion, last=True)
        if self._federation:
            self._federation.finish()
        self._beaconing.finish()
        for buses in self._buses.values():
            buses.finish()
        self._bus_scores.finish(end_ns)
        self._air_scores.finish(self._twins.watch.judged_by.tolist(), self._twins.beacon_work())

    def _equipment(self) -> dict[str, Equipment]:
        members, equipment = self._scenario.members(), {}
        for group in self._scenario.vehicles:
            bus = None
            if group.can:
                car = self._buses[group.name].car
                bus = WatchedBus(group.can, car, _test_drives(car))
            vehicles = members[group.name]
            equipment[group.name] = Equipment(vehicles, group.accelerator, bus, group.responses)
        return equipment


def _test_drives(car: Car) -> Iterator[WireFrames]:
    for seed in range(_TEST_DRIVES):
        frames = record_drive(car, (), _TEST_DRIVE_NS, seed).frames
        # A played capture may bring attack frames of its own.
        yield frames[frames.label == Label.NORMAL].on_the_wire()
