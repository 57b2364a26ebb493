"""What judging beacons cost each vehicle's hardware over a run."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from accelerators.float_work import FloatWork
from accelerators.settings import AcceleratorSettings
from foundation.units import SECOND
from sim.results.recorder import Recorder
from twins.beacon_ids.watch import BeaconWatch


def record_inference(
    watch: BeaconWatch, devices: Sequence[AcceleratorSettings], recorder: Recorder
) -> dict[str, float]:
    """Write the table `beacon_inference`, and return the fleet's totals."""
    float_work = cache(FloatWork)
    counts = zip(devices, watch.macs_by.tolist(), watch.judged_by.tolist(), strict=True)
    work = [
        float_work(device).inference(macs // max(judged, 1), judged)
        for device, macs, judged in counts
    ]
    busy_ns, energy_j = map(list, zip(*work, strict=True))
    recorder.table(
        "beacon_inference", vehicle=np.int32, judged=np.int64, busy_ns=np.int64, energy_j=np.float64
    ).append(
        vehicle=np.arange(len(work)), judged=watch.judged_by, busy_ns=busy_ns, energy_j=energy_j
    )
    return {"inference_s": sum(busy_ns) / SECOND, "inference_energy_j": sum(energy_j)}
