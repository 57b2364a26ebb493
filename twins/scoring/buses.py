"""Scores the CAN detectors of a run against what their buses really carried."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sim.attacks import Campaign
from sim.can.attacks.base import CanAttack
from sim.can.buses import Buses
from sim.can.frames import Traffic
from sim.recorder import Recorder
from twins.can_ids.runtime.monitor import BusVerdicts, Judged, Monitor
from twins.can_ids.runtime.windows import Cutter, Windows
from twins.detection import WINDOW
from twins.detection.labels import WindowLabels
from twins.scoring.alerts import Alerts
from twins.scoring.attribution import NO_ATTACK, attack_spans
from twins.scoring.scoreboard import AlarmOutcome, Scoreboard, Scored
from twins.scoring.window_truth import FrameTruth, Truth, window_truth

_NOT_YET = np.iinfo(np.int64).max
_TIMES = ("start_ns", "end_ns", "delay_ns", "fill_ns", "queueing_ns", "inference_ns")
_ALWAYS_REPORTED = (
    *("frames", "windows", "attacks", "attacks_detected", "attacks_late", "attacks_by_chance"),
    *("attacks_unwatched", "attacks_not_carried", "false_alarms"),
)


class BusScores:
    """Every group that has a bus, watched or not."""

    def __init__(
        self,
        buses: Mapping[str, Buses],
        monitors: Mapping[str, Monitor],
        campaigns: Sequence[Campaign[CanAttack]],
        recorder: Recorder,
    ) -> None:
        self._buses, self._campaigns = buses, campaigns
        self._watched = {
            group: _GroupScores(buses[group], monitor, campaigns, recorder)
            for group, monitor in monitors.items()
        }

    def score(
        self, start_ns: int, traffic: Mapping[str, Traffic], verdicts: Mapping[str, BusVerdicts]
    ) -> dict[str, WindowLabels]:
        """Returns the labels of each group's windows, for a fleet that learns from them."""
        return {
            group: self._watched[group].score(start_ns, traffic[group], its)
            for group, its in verdicts.items()
        }

    def finish(self, end_ns: int) -> None:
        for scores in self._watched.values():
            scores.finish(end_ns)

    def summary(self) -> dict[str, Any]:
        """Counts over the whole fleet, and under `groups` each group's own figures."""
        groups = {group: self._figures(group, buses) for group, buses in self._buses.items()}
        totals: dict[str, float] = dict.fromkeys(_ALWAYS_REPORTED, 0)
        for figures in groups.values():
            for name, value in figures.items():
                if isinstance(value, int | float):
                    totals[name] = totals.get(name, 0) + value
        return {**totals, "groups": groups}

    def _figures(self, group: str, buses: Buses) -> dict[str, Any]:
        scores, carried = self._watched.get(group), len(buses.carried)
        figures = buses.summary() | (scores.summary() if scores else {})
        aimed_at = sum(one in buses.vehicles for each in self._campaigns for one in each.vehicles)
        figures["attacks_unwatched"] = carried - figures.get("attacks", 0)
        figures["attacks_not_carried"] = aimed_at - carried
        figures.setdefault("unwatched_vehicles", len(buses.vehicles))
        return figures


class _GroupScores:
    """A stream is a vehicle's place in the group."""

    def __init__(
        self,
        buses: Buses,
        monitor: Monitor,
        campaigns: Sequence[Campaign[CanAttack]],
        recorder: Recorder,
    ) -> None:
        vehicles, self._verdicts = monitor.vehicles, monitor.detector.verdicts
        self._buses, self._monitor, self._recorder = buses, monitor, recorder
        self._first_vehicle, count = vehicles.start, len(vehicles)
        self._cutter = Cutter(count, monitor.shift)
        self._watched_ns = np.full(count, _NOT_YET)
        """From when each stream has had a detector."""
        self._spans = sorted(
            (
                vehicle - vehicles.start,
                each.start_ns,
                each.end_ns,
                int(each.attack.label),
                each.index,
            )
            for each in campaigns
            for vehicle in each.vehicles
            if vehicle in vehicles
        )
        self._board = Scoreboard(self._verdicts, count, attack_spans(self._spans))
        self._alerts = Alerts(self._verdicts, count)
        self._first_ids = np.zeros((count, WINDOW), np.uint32)
        self._energy_j = 0.0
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

    def score(self, start_ns: int, traffic: Traffic, verdicts: BusVerdicts) -> WindowLabels:
        """The same frames and shift give the windows that the detector judged."""
        frames, armed = traffic.frames, verdicts.armed
        watched_ns = self._watched_ns
        np.minimum(watched_ns, start_ns, out=watched_ns, where=True if armed is None else armed)
        known = FrameTruth(frames.time_ns, frames.label, traffic.campaign)
        windows = self._cutter.cut(traffic.offsets, {**known._asdict(), "can_id": frames.can_id})
        whole, watched = self._truth(windows), windows.of(armed)
        if len(watched.stream):
            truth = whole if armed is None else self._truth(watched)
            self._record_alerts(watched, verdicts.judged, self._board.add(truth, verdicts.judged))
        return WindowLabels(whole.label, whole.first_ns, whole.last_ns, whole.frames.label)

    def finish(self, end_ns: int) -> None:
        unfinished = self._alerts.open[self._alerts.open["windows"] > 0]
        self._write_alerts(unfinished, self._first_ids[unfinished["stream"]])
        self._board.settle(self._scored_from())
        self._write_attacks()
        costs = self._monitor.costs(end_ns)
        types = {name: column.dtype for name, column in costs.items()}
        table = self._recorder.table("accelerators", vehicle=np.int32, **types)
        table.append(vehicle=np.array(self._monitor.vehicles), **costs)
        self._energy_j = float(costs["inference_energy_j"].sum())

    def summary(self) -> dict[str, Any]:
        """Figures that add up over groups."""
        return {
            **self._board.counts(),
            **self._alerts.counts(),
            "unwatched_vehicles": int((self._watched_ns == _NOT_YET).sum()),
            "inference_energy_j": self._energy_j,
        }

    def _truth(self, windows: Windows) -> Truth:
        frames = FrameTruth(*(windows.columns[name] for name in FrameTruth._fields))
        outages = self._buses.outages
        outages = replace(outages, vehicle=outages.vehicle - self._first_vehicle)
        return window_truth(frames, windows.stream, windows.first, windows.last, outages)

    def _scored_from(self) -> list[int | None]:
        """For each attack, the first moment that its vehicle had both it and a detector."""
        carried = {
            (vehicle - self._first_vehicle, index): since
            for vehicle, index, since in self._buses.carried.tolist()
        }
        moments: list[int | None] = []
        for stream, _, end_ns, _, index in self._spans:
            since, watched_ns = carried.get((stream, index)), int(self._watched_ns[stream])
            moments.append(
                None if since is None or watched_ns >= end_ns else max(since, watched_ns)
            )
        return moments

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
            vehicle=self._first_vehicle + alerts["stream"],
            verdict=np.array(self._verdicts)[alerts["verdict"]],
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
        attacks = self._board.attacks()
        self._recorder.table("can_attacks", vehicle=np.int32, **types).append(
            vehicle=[self._first_vehicle + attack["stream"] for attack in attacks],
            **{name: [attack[name] for attack in attacks] for name in types},
        )
