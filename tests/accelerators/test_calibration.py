from dataclasses import replace

import pytest

from accelerators.calibration import calibrate, constants
from accelerators.devices import read_device
from accelerators.measurements import read_measurements
from accelerators.settings import AcceleratorSettings
from foundation.errors import InputError

PAPER = read_measurements()
GPU_TIMES = [
    replace(row, values={"latency_us": row.values["latency_us"]})
    for row in PAPER
    if row.device.platform == "gpu"
]


@pytest.fixture(scope="module")
def fit():
    return calibrate(PAPER)


@pytest.mark.parametrize(("group", "mean"), [("cpu", 0.06), ("gpu", 0.06), ("luts", 0.10)])
def test_a_network_left_out_is_predicted(fit, group, mean):
    error = fit.errors(held_out=True)[group]
    assert fit.errors(held_out=False)[group].mean < error.mean <= mean
    assert error.worst <= 0.15


def test_the_bundled_boards_hold_the_fit_to_the_paper(fit):
    for platform, device in fit.devices.items():
        bundled = read_device(AcceleratorSettings(device=platform))
        assert constants(bundled) == pytest.approx(constants(device), rel=1e-3)
        assert bundled.tuned == device.tuned
        assert max(len(keys) for _, *keys in device.fitted.values()) <= 4
        for group, error in device.held_out.items():
            assert dict(bundled.held_out[group]) == pytest.approx(dict(error), abs=1e-3)


def test_known_constants_are_recovered():
    device = GPU_TIMES[0].device
    cycles = {"float_tap": 300, "bmma": 700, "wave": 2000, "sync": 5000}
    true = device.model_copy(update={"cycles": device.cycles.model_copy(update=cycles)})
    rows = [
        replace(row, values={"latency_us": row.predict(true)["latency_us"]}) for row in GPU_TIMES
    ]
    assert dict(calibrate(rows).devices["gpu"].cycles) == pytest.approx(cycles)


def test_a_networks_own_measurements_do_not_reach_its_held_out_prediction():
    def predictions(rows):
        found = calibrate(rows).comparisons
        return [one.held_out for one in found if one.row.network == "original"]

    doubled = [
        replace(row, values={"latency_us": 2 * row.values["latency_us"]})
        if row.network == "original"
        else row
        for row in GPU_TIMES
    ]
    assert predictions(doubled) == predictions(GPU_TIMES)


def test_one_row_scales_the_constants_and_claims_no_held_out_error():
    fit = calibrate([replace(GPU_TIMES[0], values={"latency_us": 1000})])
    assert fit.comparisons[0].fitted == pytest.approx(1000, rel=1e-3)
    assert "scaled together" in fit.notes[0]
    assert fit.errors(held_out=True) == {}
    assert fit.devices["gpu"].held_out.keys() == {"gpu_power"}


@pytest.mark.parametrize(
    "text",
    [
        "network,device,threads,latency_us\noriginal,cpu,2,180.5\n",
        "\ufeffPi\r\nNetwork;Device;Threads;Latency (µs);\r\n;;;;\r\nOriginal; CPU;2;180,5;\r\n",
        'latency_us\tthreads\tdevice\tnetwork\n"180.5"\t2\tcpu\toriginal',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "times.csv").write_bytes(text.encode())
    (row,) = read_measurements(path)
    assert (row.network, row.settings.threads, row.values) == ("original", 2, {"latency_us": 180.5})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("orignal,cpu,100,", "did you mean 'original'"),
        ("original,cpu,-3,", "latency_us: must be greater than 0"),
        ("original,cpu,fast,", "valid number"),
        ('original,cpu,"1,234",', "either mark"),
        ("original,cpu,,", "none of latency_us"),
        ("original,,100,", "no device"),
        ("original,cpu,100,5000", "has no luts"),
        ("original,fpga,100,", "needs the folding"),
        ("original,cpu,100,,5", "column with no name"),
    ],
)
def test_a_wrong_row_names_its_line(tmp_path, row, message):
    (path := tmp_path / "times.csv").write_text(f"network,device,latency_us,luts\n\n{row}\n")
    with pytest.raises(InputError, match=f"times.csv:3: .*{message}"):
        read_measurements(path)


def test_measurements_that_no_constants_could_explain_are_pointed_out(tmp_path, fit):
    (path := tmp_path / "times.csv").write_text("network,device,latency_us\noriginal,cpu,0.5\n")
    assert "original, 0.5, is below" in calibrate(read_measurements(path)).notes[-1]
    assert not any("is below" in note for note in fit.notes)
    path.write_text("network,device,chip_w,board_w\noriginal,cpu,9,3\n")
    with pytest.raises(InputError, match=r"times\.csv:2: chip_w is above board_w"):
        read_measurements(path)
