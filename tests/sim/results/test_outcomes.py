import polars as pl
import pytest

from scenarios import run
from sim.replay.figures import timeline
from sim.results.outcomes import outcomes

SECOND = 10**9
LIAR_UNDER_FLOOD = """
duration: 20 s
roads: {grid: {columns: 2, rows: 2, block: 100 m}}
vehicles: [{name: car}, {name: van, count: 4, can: null}]
beacons: {detector: kinematic}
attacks:
  - {kind: v2x.random_position, target: car/0, start: 2 s}
  - {kind: can.dos, target: car/0, start: 3 s, duration: 1 s}
  - {kind: v2x.random_position, target: van/0, start: 19 s}
"""


def test_each_attack_gets_what_it_caused(tmp_path):
    (tmp_path / "liar.yaml").write_text(LIAR_UNDER_FLOOD)
    result = run(tmp_path / "liar.yaml", tmp_path / "run", replay=False)
    lie, flood, late_lie = outcomes(result)

    [flagged_ns] = result.table("flags")["time_ns"]
    lies = result.table("beacons").filter(pl.col("label") > 0, vehicle=0)
    assert lie.stages["flagged"].median_delay_ns == flagged_ns - lies["time_ns"].min()
    [marks] = (trace for trace in timeline(result)["data"] if trace["name"] == "sender flagged")
    assert marks["y"] == [0]

    alarm_ns = result.table("can_alerts").select(pl.min("time_ns")).item()
    [flood_ns] = result.table("can_carried")["start_ns"]
    assert list(flood.stages) == ["CAN alarm"]
    assert flood.stages["CAN alarm"].median_delay_ns == pytest.approx(alarm_ns - flood_ns)
    assert (late_lie.vehicles, late_lie.stages["flagged"].vehicles) == (["van/0"], 0)
