import numpy as np
import pytest

from accelerators.settings import AcceleratorSettings
from foundation.units import MILLISECOND
from scenarios import load, run
from twins.beacon_ids.settings import WatchSettings
from twins.twins import Equipment, Twins

FLEET = """
duration: 12 s
roads: {grid: {columns: 2, rows: 2, block: 100 m}}
vehicles: [{name: car, count: 2}, {name: van, count: 4, can: null}]
beacons: {detector: rules}
attacks:
  - {kind: can.dos, target: car/0, start: 2 s, duration: 1 s}
  - {kind: v2x.random_position, target: van/0}
"""


@pytest.fixture
def simulate(tmp_path):
    def simulate(*changes):
        (tmp_path / "fleet.yaml").write_text(FLEET)
        scenario = load(tmp_path / "fleet.yaml", changes)
        return run(scenario, tmp_path / "run", replay=False, force=True)

    return simulate


def spy_on(monkeypatch, method):
    calls, real = [], getattr(Twins, method)
    monkeypatch.setattr(Twins, method, lambda self, given: calls.append(given) or real(self, given))
    return calls


def test_twins_are_handed_no_truth(simulate, monkeypatch):
    observed = spy_on(monkeypatch, "observe")
    simulate()
    _, buses, air = observed[25]
    assert set(vars(buses["car"].frames)) == {"time_ns", "can_id", "flags", "length", "data", "bus"}
    assert air._fields == ("time_ns", "pseudonym", "claim", "message", "receiver", "disbelieved")


def test_an_alarm_reaches_the_responses_once_and_only_when_it_is_ready(simulate, monkeypatch):
    ticks = spy_on(monkeypatch, "respond")
    slow = ("vehicles.0.accelerator={device: gpu, mode: 7 W, queue: 500}", "vehicles.0.can.shift=1")
    result = simulate("tick=10 ms", "duration=4 s", *slow)
    raised = [(alarms.now_ns, alarm) for alarms in ticks for alarm in alarms.can]
    assert len(raised) == result.table("can_alerts")["windows"].sum() > 1000
    assert all(0 <= now_ns - alarm.time_ns < 10 * MILLISECOND for now_ns, alarm in raised)
    assert result.table("accelerators")["longest_queueing_ns"].max() > 10 * MILLISECOND


def test_a_group_can_report_on_evidence_of_its_own(simulate):
    def first_reports(*changes):
        reports = simulate(*changes).table("reports")
        return dict(reports.select("vehicle", "time_ns").rows())

    usual, eager = (
        first_reports(),
        first_reports("vehicles.0.responses=[{kind: report, abnormal: 1}]"),
    )
    assert [eager[vehicle] < usual[vehicle] for vehicle in (0, 1, 3)] == [True, True, False]


def test_each_vehicle_pays_its_own_devices_price_for_beacons():
    groups = {
        name: Equipment(range(place, place + 1), AcceleratorSettings(device=name))
        for place, name in enumerate(("cpu", "gpu", "fpga"))
    }
    twins = Twins(groups, WatchSettings(), np.zeros_like)
    twins.watch.judged_by[:], twins.watch.macs_by[:] = [10, 10, 0], [96_000, 640_000, 0]
    busy_ns, energy_j = zip(*twins.beacon_work(), strict=True)
    assert busy_ns == (10 * (1000 + 3000), 10 * (1000 + 100_000), 0)
    assert sum(energy_j) == pytest.approx(2.1e-3)
