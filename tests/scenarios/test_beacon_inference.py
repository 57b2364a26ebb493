from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from accelerators.settings import AcceleratorSettings
from scenarios.engine.beacon_inference import record_inference
from sim.results.recorder import Recorder


def test_each_vehicle_pays_its_own_devices_price(tmp_path):
    watch = SimpleNamespace(judged_by=np.array([10, 10, 0]), macs_by=np.array([96_000, 640_000, 0]))
    devices = [AcceleratorSettings(device=name) for name in ("cpu", "gpu", "fpga")]
    with Recorder(tmp_path) as recorder:
        totals = record_inference(watch, devices, recorder)
    table = pl.read_parquet(tmp_path / "beacon_inference.parquet")
    assert table["busy_ns"].to_list() == [10 * (1000 + 3000), 10 * (1000 + 100_000), 0]
    assert totals == pytest.approx({"inference_s": 1.05e-3, "inference_energy_j": 2.1e-3})
