"""The CAN detector inside the twins of one group, on their accelerators."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accelerators.devices import read_device
from accelerators.estimate import service
from accelerators.float_work import FloatWork
from accelerators.queue import DROPPED, Queues, Service, WindowCost
from accelerators.settings import AcceleratorSettings
from foundation.units import SECOND
from twins.can_ids.runtime.windows import Cutter, Windows
from twins.detection.alarms import CAN_ALARM, NO_CAN_ALARMS, Records, records
from twins.detection.detectors import CanDetector
from twins.detection.observations import BusObservation


class Judged(NamedTuple):
    """A detector's answers, one a window. Verdict 0 is normal."""

    verdict: NDArray[np.uint8]
    start_ns: NDArray[np.int64]
    done_ns: NDArray[np.int64]
    """`DROPPED` where the window was never judged."""


class BusVerdicts(NamedTuple):
    """What one tick's frames led to."""

    windows: Windows
    """All that the frames completed, with the detector's `rows`."""
    armed: NDArray[np.bool_] | None
    """The group's vehicles that had a model, or None if all had."""
    judged: Judged
    """For the windows of those vehicles."""
    alarms: Records


class Monitor:
    """One that is `off`, as another car's model is, takes no notice of its buses."""

    def __init__(
        self,
        detector: CanDetector,
        shift: int,
        accelerator: AcceleratorSettings,
        vehicles: range,
        off: bool = False,
    ) -> None:
        self.detector, self.shift, self.vehicles, self.off = detector, shift, vehicles, off
        self._names = np.array(detector.verdicts, object)
        self._cutter = Cutter(len(vehicles), shift)
        self._queues = Queues(_service(detector, accelerator), len(vehicles), accelerator.queue)

    def observe(self, bus: BusObservation) -> BusVerdicts:
        """Judge the windows that the tick's frames complete."""
        rows, armed = self.detector.rows(*bus), self.detector.armed
        windows = self._cutter.cut(bus.offsets, {"rows": rows})
        stream, first, newest, columns = windows.of(armed)
        verdict, fine = self.detector.judge(columns["rows"], first, stream)
        judged = Judged(verdict, *self._queues.serve(stream, bus.frames.time_ns[newest], fine))
        return BusVerdicts(windows, armed, judged, self._alarms(stream, judged))

    def costs(self, end_ns: int) -> dict[str, NDArray[Any]]:
        """Columns with a row for each vehicle's accelerator."""
        return self._queues.totals(end_ns)

    def _alarms(self, stream: NDArray[np.int64], judged: Judged) -> Records:
        if not judged.verdict.any():
            return NO_CAN_ALARMS
        raised = np.flatnonzero((judged.verdict != 0) & (judged.done_ns != DROPPED))
        vehicle, named = self.vehicles.start + stream[raised], self._names[judged.verdict[raised]]
        return records(CAN_ALARM, judged.done_ns[raised], vehicle, named)


def _service(detector: CanDetector, accelerator: AcceleratorSettings) -> Service:
    """A detector with no network to fold runs as plain code on the board's processor."""
    if detector.shapes:
        return service(accelerator, detector.shapes)
    time_ns, added_j = FloatWork(accelerator).inference(detector.macs, 1)
    idle_w = read_device(accelerator).power.idle
    cost = WindowCost(time_ns, time_ns, added_j + idle_w * time_ns / SECOND)
    return Service(cost, cost, idle_w)
