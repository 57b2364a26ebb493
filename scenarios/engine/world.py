"""The layers of a run, joined on one SimPy clock."""

from collections.abc import Callable, Generator
from typing import Any, cast

import simpy

from scenarios.engine.beacon_inference import record_inference
from scenarios.engine.can_layer import CanLayer
from scenarios.plan import Plan
from sim.beacons.attacks.base import BeaconAttack
from sim.beacons.authority import Authority
from sim.beacons.beaconing import Beaconing
from sim.radio.network import AccessNetwork
from sim.radio.radio import Radio
from sim.results.recorder import Recorder
from sim.results.scene import TrackLog, record_scene
from sim.roads.mobility import build_mobility
from sim.roads.rsus import place_rsus
from twins.beacon_ids.federated.samples import LabelSource, ground_truth
from twins.beacon_ids.settings import WindowSpec
from twins.beacon_ids.watch import BeaconWatch
from twins.learning.jobs import Executor
from twins.scoring.labels import NoisyLabels


class World:
    def __init__(self, plan: Plan, recorder: Recorder, executor: Executor | None) -> None:
        scenario, names, seed = plan.scenario, plan.names, plan.scenario.seed
        self._scenario, self._recorder = scenario, recorder
        self._env = simpy.Environment()

        groups = [(group, group.count) for group in scenario.vehicles]
        self._devices = devices = [group.accelerator for group, size in groups for _ in range(size)]
        self._mobility = build_mobility(plan.roads, groups, names, seed)
        self._rsus = place_rsus(scenario.rsus, plan.roads)
        self._radio = Radio(scenario.radio, scenario.beacons.size, names, seed)
        self._network = AccessNetwork(self._env, scenario.radio, self._rsus, self._mobility.motion)
        self._can = CanLayer(plan, recorder)

        campaigns = plan.campaigns_of(BeaconAttack)  # type: ignore[type-abstract]
        self._beaconing = Beaconing(
            scenario.beacons, names, campaigns, plan.roads.bounds, seed, recorder
        )
        senders, learning = self._beaconing.senders, scenario.learning
        self._authority = Authority(scenario.beacons.revocation, senders, recorder)
        learn, label_source, label_delay_ns = None, cast(LabelSource, ground_truth), 0
        if learning and learning.task == "beacons":
            learn = WindowSpec(learning.features, learning.lags)
            if labels := learning.labels:
                label_source = NoisyLabels(labels.noise, senders.classes.tolist(), seed)
                label_delay_ns = labels.delay
        self._watch = BeaconWatch(
            scenario.beacons,
            senders,
            plan.roads.distance_from_road,
            seed,
            recorder,
            learn,
            label_source,
            label_delay_ns,
        )

        self._federation = None
        self.trainer = "torch fp32 cpu" if learning else None
        """The back end and precision that compute the training."""
        if learning and executor:
            from twins.beacon_ids.federated.task import BeaconTask
            from twins.learning.federation import Federation

            task = self._can.task or BeaconTask(learning, self._watch)
            if isinstance(task, BeaconTask):
                self.trainer = str(task.backend)
            self._federation = Federation(
                self._env, learning, task, self._network, executor, names, seed, recorder, devices
            )

        record_scene(recorder, scenario.members(), names, plan.roads, self._rsus, plan.campaigns)
        self._tracks = TrackLog(recorder)

    def run(self, on_tick: Callable[[int], None]) -> dict[str, Any]:
        """Simulate to the end, and return each layer's summary."""
        self._env.run(until=self._env.process(self._ticks(on_tick)))
        self._tracks.record(self._scenario.duration, self._mobility.motion, last=True)
        learning = {"rounds_completed": 0, "accuracy": None}
        if self._federation:
            self._federation.finish()
            learning = self._federation.summary()
        watching = self._watch.summary() | record_inference(
            self._watch, self._devices, self._recorder
        )
        return {
            "can": self._can.summary(),
            "v2x": self._beaconing.summary() | watching | self._authority.summary(),
            "learning": learning,
            "traffic": self._mobility.summary(),
            "radio": self._radio.summary(),
            "rsus": self._rsus.summary(),
            "transfers": self._network.summary(),
        }

    def _ticks(self, on_tick: Callable[[int], None]) -> Generator[simpy.Event, None, None]:
        """Each tick works out what happened since the last, from the motion at its start."""
        duration, tick = self._scenario.duration, self._scenario.tick
        motion = self._mobility.motion
        for start_ns in range(0, duration, tick):
            end_ns = min(start_ns + tick, duration)
            self._tracks.record(start_ns, motion)
            yield self._env.timeout(end_ns - start_ns)

            self._can.advance(end_ns, motion)
            sent = self._beaconing.send(start_ns, end_ns, motion, self._can.bus_speeds())
            heard = self._radio.broadcast(sent.time_ns, sent.sender, motion)
            self._beaconing.hear(sent, heard)
            reports = self._watch.observe(sent, heard, self._authority.screen(sent, heard))
            self._authority.advance(end_ns, reports, self._network.connected)

            self._mobility.advance(end_ns)
            self._network.advance(end_ns, motion)
            on_tick(end_ns)
