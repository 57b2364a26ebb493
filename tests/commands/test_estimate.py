import json

import pytest

from commands.calibrate import calibrate
from commands.estimate import estimate
from foundation.errors import InputError
from scenarios.studies.accelerators import study


def printed(capsys, command, *arguments, **options):
    command(*arguments, **options, as_json=True)
    return json.loads(capsys.readouterr().out)


def test_an_estimate_shows_every_layer_on_every_board(capsys, tmp_path):
    estimate("ch-pruned", html=tmp_path / "page.html")
    text = capsys.readouterr().out
    assert text.count("conv5") == 3 and "█" in text
    assert "Jetson Orin Nano" in (tmp_path / "page.html").read_text()


def test_an_error_on_tuned_foldings_is_never_called_held_out(capsys, tmp_path):
    estimate("sedan")
    held_out = [line for line in capsys.readouterr().out.splitlines() if "held-out" in line]
    assert [line.partition(",")[0] for line in held_out] == ["Raspberry Pi 5", "Jetson Orin Nano"]
    assert printed(capsys, estimate, "sedan", accelerator="fpga")["expected_error"] == {}
    assert printed(capsys, calibrate)["tuned"] == ["brams", "fpga", "fpga_power", "luts"]

    rows = ["network,device,folding,latency_us"]
    for name in ("ch-pruned", "sa-pruned"):
        printed(capsys, estimate, name, accelerator="fpga", save_folding=tmp_path / f"{name}.yaml")
        rows.append(f"{name},fpga,{name}.yaml,61")
    (tmp_path / "mine.csv").write_text("\n".join(rows))
    assert printed(capsys, calibrate, tmp_path / "mine.csv", out=tmp_path)["tuned"] == []
    board = str(tmp_path / "fpga.yaml")
    assert list(printed(capsys, estimate, "sedan", accelerator=board)["expected_error"]) == ["fpga"]


def test_a_released_copy_of_the_fpga_board_has_no_held_out_error_either(shared, capsys):
    board = str(shared / "released/b28d532/board.yaml")
    found = printed(capsys, estimate, "sedan", accelerator=board)
    assert found["expected_error"] == {} and len(found["tuned_error"]) == 4


def test_a_saved_folding_gives_the_same_estimate(capsys, tmp_path):
    path = tmp_path / "folding.yaml"
    first = printed(capsys, estimate, "sa-pruned", latency="45us", save_folding=path)
    assert first["latency_us"] <= 45
    assert printed(capsys, estimate, "sa-pruned", folding=str(path)) == first
    with pytest.raises(InputError, match="already exists"):
        estimate("sa-pruned", save_folding=path)


def test_a_calibrated_board_can_be_estimated_on(capsys, tmp_path):
    (times := tmp_path / "times.csv").write_text("network,device,latency_us\noriginal,gpu,500\n")
    assert printed(capsys, calibrate, times, out=tmp_path)["rows"] == 1
    found = printed(capsys, estimate, "original", accelerator=str(tmp_path / "gpu.yaml"))
    assert found["latency_us"] == pytest.approx(500, rel=1e-3)


def test_the_study_has_every_table_and_figure(tmp_path):
    report = study("quick", None, tmp_path, print)
    sections = {section.title.split(":")[0]: section for section in report.sections}
    assert {f"Table {number}" for number in range(8, 13)} < sections.keys()
    assert all(sections[f"Figure {number}"].figure for number in (7, 8, 9))
    assert sections["Table 8"].rows[0][1].endswith("(204)")
    assert {"cpu", "gpu", "luts"} < report.figures["held_out"].keys()


def test_each_option_goes_to_the_platform_that_has_it(capsys):
    estimate("ch-pruned", threads=2, mode="7W", batch=8)
    text = capsys.readouterr().out
    assert "Raspberry Pi" in text and "Jetson" in text and "Zedboard" not in text
    with pytest.raises(InputError, match="mode does not apply"):
        estimate("ch-pruned", accelerator="cpu", mode="7W")
