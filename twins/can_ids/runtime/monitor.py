"""The CAN detector inside the twins of one group: windows, the accelerator, alerts and scores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from accelerators.devices import read_device
from accelerators.estimate import service
from accelerators.float_work import FloatWork
from accelerators.queue import Queues, Service, WindowCost
from accelerators.settings import AcceleratorSettings
from foundation.units import SECOND
from sim.attacks import Campaign
from sim.can.attacks.base import CanAttack
from sim.can.buses import Buses
from sim.can.car import Car
from sim.can.drives import record_drive
from sim.can.frames import Label, Traffic
from sim.can.outages import Outages
from sim.results.recorder import Recorder
from twins.can_ids.exporters.shapes import shapes_of
from twins.can_ids.model import load_model
from twins.can_ids.runtime.car_match import fit_car
from twins.can_ids.runtime.detectors import CanDetector, NetworkDetector
from twins.can_ids.runtime.rules import RuleDetector, TimingLimits, learn_rules
from twins.can_ids.runtime.windows import Cutter, Windows
from twins.can_ids.settings import RULES, WINDOW, MonitorSettings
from twins.scoring.alerts import Alerts
from twins.scoring.attribution import NO_ATTACK, attack_spans
from twins.scoring.scoreboard import AlarmOutcome, Judged, Scoreboard, Scored
from twins.scoring.window_truth import FrameTruth, Truth, window_truth

_NOT_YET = np.iinfo(np.int64).max
_RULE_OPERATIONS = 16 * WINDOW
_RULE_DRIVES = 24  # Each has its own ECU phases, which decide how long a frame can be held up.
_RULE_DRIVE_NS = 8 * SECOND
_TIMES = ("start_ns", "end_ns", "delay_ns", "fill_ns", "queueing_ns", "inference_ns")


def rules_for(car: Car) -> TimingLimits:
    """The baseline, as its maker would learn it from attack-free test drives."""
    drives = (record_drive(car, (), _RULE_DRIVE_NS, seed) for seed in range(_RULE_DRIVES))
    # A played capture may bring attack frames of its own.
    return learn_rules(drive.frames[drive.frames.label == Label.NORMAL] for drive in drives)


class Monitor:
    """A model that was trained for another car is off: its vehicles count as `unwatched`."""

    def __init__(
        self,
        settings: MonitorSettings,
        accelerator: AcceleratorSettings,
        buses: Buses,
        vehicles: Sequence[int],
        campaigns: Sequence[Campaign[CanAttack]],
        recorder: Recorder,
        network: NetworkDetector | None = None,
    ) -> None:
        """`network` takes the place of the settings' detector, for a fleet that trains it."""
        count = len(vehicles)
        self.vehicles = np.asarray(vehicles, np.int64)
        self.on_windows: Callable[[NDArray[np.int64], Windows, Truth], None] | None = None
        """Shown the vehicles and every tick's windows, for training."""
        self._buses, self._recorder, self._end_ns = buses, recorder, 0
        self._stream_of = {vehicle: stream for stream, vehicle in enumerate(vehicles)}

        self.detector: CanDetector
        if settings.detector == RULES:
            self.detector, self._off = RuleDetector(rules_for(buses.car), count), False
            device = _rule_service(accelerator)
        else:
            model = network.model if network else load_model(str(settings.detector))
            self.detector = network or NetworkDetector(model, count)
            self._off = fit_car(model.encoding, buses.car).wrong and not settings.any_car
            device = service(accelerator, shapes_of(model))
        self._cutter = Cutter(count, settings.shift)
        self._queues = Queues(device, count, accelerator.queue)

        self._learner = network
        self._watched_ns = np.full(count, _NOT_YET if network or self._off else 0)
        """From when each stream has had a detector."""
        self._spans = sorted(
            (stream, each.start_ns, each.end_ns, int(each.attack.label), each.index)
            for each in campaigns
            for vehicle in each.vehicles
            if not self._off and (stream := self._stream_of.get(vehicle)) is not None
        )
        self.scoreboard = Scoreboard(self.detector.verdicts, count, attack_spans(self._spans))
        self._alerts = Alerts(self.detector.verdicts, count)
        self._first_ids = np.zeros((count, WINDOW), np.uint32)
        self._alert_table = recorder.table(
            "can_alerts",
            time_ns=np.int64,
            end_ns=np.int64,
            vehicle=np.int32,
            verdict=str,
            windows=np.int64,
            outcome=str,
            attack=np.int32,
            ids=pa.list_(pa.uint32()),
        )

    def observe(self, traffic: Traffic, end_ns: int) -> None:
        """Judge the windows that the tick's frames complete."""
        start_ns, self._end_ns = self._end_ns, end_ns
        if self._off:
            return
        if self._learner:
            self._watched_ns[self._learner.armed & (self._watched_ns == _NOT_YET)] = start_ns
        frames = traffic.frames
        columns: dict[str, NDArray[Any]] = {
            "rows": self.detector.rows(frames, traffic.offsets),
            "time_ns": frames.time_ns,
            "label": frames.label,
            "campaign": traffic.campaign,
            "can_id": frames.can_id,
        }
        windows = self._cutter.cut(traffic.offsets, columns)
        if not len(windows.stream):
            return
        truth = self._truth(windows)
        if self.on_windows:
            self.on_windows(self.vehicles, windows, truth)
        if self._learner and not (armed := self._watched_ns[windows.stream] != _NOT_YET).all():
            windows = Windows(windows.stream[armed], windows.first[armed], windows.columns)
            truth = self._truth(windows)
        stream, first, columns = windows
        verdict, fine = self.detector.judge(columns["rows"], first, stream)
        judged = Judged(verdict, *self._queues.serve(stream, truth.last_ns, fine))
        self._record_alerts(windows, judged, self.scoreboard.add(truth, judged))

    def summary(self) -> dict[str, Any]:
        """Figures that add up over groups. Call it once, at the end: it writes the last rows."""
        unfinished = self._alerts.open[self._alerts.open["windows"] > 0]
        self._write_alerts(unfinished, self._first_ids[unfinished["stream"]])
        self.scoreboard.settle(self._scored_from())
        self._write_attacks()
        totals = self._queues.totals(self._end_ns)
        types = {name: column.dtype for name, column in totals.items()}
        table = self._recorder.table("accelerators", vehicle=np.int32, **types)
        table.append(vehicle=self.vehicles, **totals)
        return {
            **self.scoreboard.counts(),
            **self._alerts.counts(),
            "unwatched_vehicles": int((self._watched_ns == _NOT_YET).sum()),
            "inference_energy_j": float(totals["inference_energy_j"].sum()),
        }

    def _truth(self, windows: Windows) -> Truth:
        frames = FrameTruth(*(windows.columns[name] for name in FrameTruth._fields))
        return window_truth(frames, windows.stream, windows.first, windows.last, self._outages())

    def _scored_from(self) -> list[int | None]:
        """For each attack, the first moment that its vehicle had both it and a detector."""
        carried = {
            (self._stream_of[vehicle], index): since
            for vehicle, index, since in self._buses.carried.tolist()
        }
        moments: list[int | None] = []
        for stream, _, end_ns, _, index in self._spans:
            since, watched_ns = carried.get((stream, index)), int(self._watched_ns[stream])
            moments.append(
                None if since is None or watched_ns >= end_ns else max(since, watched_ns)
            )
        return moments

    def _outages(self) -> Outages:
        outages = self._buses.outages
        streams = [self._stream_of[vehicle] for vehicle in outages.vehicle.tolist()]
        return replace(outages, vehicle=np.array(streams, np.int64))

    def _record_alerts(self, windows: Windows, judged: Judged, scored: Scored) -> None:
        def first_ids(alerts: NDArray[Any]) -> NDArray[np.uint32]:
            ids: NDArray[np.uint32] = self._first_ids[alerts["stream"]]
            new = alerts["opened"] >= 0
            rows = windows.first[alerts["opened"][new], None] + np.arange(WINDOW)
            ids[new] = windows.columns["can_id"][rows]
            return ids

        ended = self._alerts.add(windows.stream, judged, scored)
        if len(ended):
            self._write_alerts(ended, first_ids(ended))
        begun = self._alerts.open[self._alerts.open["opened"] >= 0]
        self._first_ids[begun["stream"]] = first_ids(begun)

    def _write_alerts(self, alerts: NDArray[Any], ids: NDArray[np.uint32]) -> None:
        outcomes = np.array([outcome.name.lower() for outcome in AlarmOutcome])
        self._alert_table.append(
            time_ns=alerts["time_ns"],
            end_ns=alerts["end_ns"],
            vehicle=self.vehicles[alerts["stream"]],
            verdict=np.array(self.detector.verdicts)[alerts["verdict"]],
            windows=alerts["windows"],
            outcome=outcomes[alerts["outcome"]],
            attack=[None if each == NO_ATTACK else each for each in alerts["attack"].tolist()],
            ids=ids.tolist(),
        )

    def _write_attacks(self) -> None:
        types = {
            "attack": np.int32,
            "label": str,
            "detected": np.bool_,
            "by_chance": np.bool_,
            **dict.fromkeys(_TIMES, np.int64),
            "windows": np.int64,
            "window_recall": np.float64,
            "named": str,
        }
        attacks = self.scoreboard.attacks()
        self._recorder.table("can_attacks", vehicle=np.int32, **types).append(
            vehicle=self.vehicles[[attack["stream"] for attack in attacks]],
            **{name: [attack[name] for attack in attacks] for name in types},
        )


def _rule_service(accelerator: AcceleratorSettings) -> Service:
    """The rules have no network to fold, so they run as plain code on the board's processor."""
    time_ns, added_j = FloatWork(accelerator).inference(_RULE_OPERATIONS, 1)
    idle_w = read_device(accelerator).power.idle
    stage = WindowCost(time_ns, time_ns, added_j + idle_w * time_ns / SECOND)
    return Service(stage, stage, idle_w)
