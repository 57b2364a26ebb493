"""Exports, checked without FINN and LCE. tests/hardware runs them in the real tools."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tflite
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from accelerators.estimate import estimate
from accelerators.settings import AcceleratorSettings
from foundation.errors import InputError
from foundation.settings import bundled_names
from tests.twins.can_ids.random_models import random_model, random_windows
from twins.can_ids.encoding import pixels
from twins.can_ids.exporters.formats import export_model
from twins.can_ids.exporters.shapes import load_shapes, shapes_of
from twins.can_ids.model import MODELS, SUFFIX, save_model
from twins.can_ids.runtime.engine import Engine


class Im2Col(OpRun):
    op_domain = "qonnx.custom_op.general"

    def _run(self, image, kernel_size, stride, pad_amount, input_shape):
        padded = np.pad(image, [(0, 0), pad_amount[::2], pad_amount[1::2], (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, kernel_size, (1, 2))
        windows = windows[:, :: stride[0], :: stride[1]].transpose(0, 1, 2, 4, 5, 3)
        return (windows.reshape(*windows.shape[:3], -1),)


class XnorPopcountMatMul(OpRun):
    op_domain = Im2Col.op_domain

    def _run(self, bits, weights):
        return (bits @ weights + (1 - bits) @ (1 - weights),)


class MultiThreshold(OpRun):
    op_domain = Im2Col.op_domain

    def _run(self, sums, thresholds, out_dtype, data_layout):
        return ((sums[..., None] >= thresholds).sum(axis=-1, dtype=np.float32),)


def exported(model, format, folder):
    save_model(model, folder / "model.safetensors")
    export_model(folder / "model.safetensors", format, folder)


@pytest.mark.parametrize("bits", [1, 4])
def test_the_qonnx_graphs_give_the_engines_verdicts(bits, tmp_path):
    model = random_model(3, (6, 8, 33, 5, 40), planes=3, coarse_bits=bits, unknown=True)
    exported(model, "qonnx", tmp_path)

    def run(name, inputs):
        graph = onnx.load(tmp_path / f"{name}.onnx")
        onnx.checker.check_model(graph)
        evaluator = ReferenceEvaluator(graph, new_ops=[Im2Col, XnorPopcountMatMul, MultiThreshold])
        return evaluator.run(None, {"input": inputs})[0]

    windows, rule = random_windows(0, 60, 3), json.loads((tmp_path / "verdict.json").read_text())
    images = (pixels(windows).transpose(0, 2, 3, 1) > 0).astype(np.float32)
    features = run("trunk", images)
    classes = np.argmax(run("fine", features)[:, 0, 0] * rule["scale"] + rule["bias"], axis=1)
    verdicts = classes * (run("coarse", features.reshape(60, -1))[:, 0] > 0)
    verdicts[(verdicts == 0) & (run("unknown", images.reshape(60, -1))[:, 0] > 0)] = 5
    assert {0, 5} < set(verdicts)
    assert verdicts.tolist() == Engine(model).classify(windows).tolist()


def test_the_lce_models_are_binary_throughout_and_are_not_overwritten(tmp_path):
    exported(random_model(1), "lce", tmp_path)
    for name, layers in (("coarse", 5), ("fine", 3)):
        file = tflite.Model.GetRootAs((tmp_path / f"{name}.tflite").read_bytes())
        graph = file.Subgraphs(0)
        operators = map(graph.Operators, range(graph.OperatorsLength()))
        codes = [file.OperatorCodes(operator.OpcodeIndex()).CustomCode() for operator in operators]
        assert codes.count(b"LceBconv2d") == layers
    with pytest.raises(InputError, match="already exists"):
        exported(random_model(2), "lce", tmp_path)


@pytest.mark.parametrize(
    ("format", "absent", "needs"),
    [
        ("qonnx", ["onnx", "flatbuffers", "tflite"], "onnx"),
        ("lce", ["onnx", "flatbuffers", "tflite"], "flatbuffers and tflite"),
        ("lce", ["onnx"], None),
    ],
)
def test_a_missing_library_gets_one_line(format, absent, needs, tmp_path, pytestconfig):
    hidden = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    command = [sys.executable, "-c", f"{hidden}; import run_sim; run_sim.main()"]
    arguments = ["export", "sedan", "--format", format, "--out", tmp_path / "out"]
    done = subprocess.run(
        [*command, *arguments], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert (done.returncode, (tmp_path / "out").exists()) == ((2, False) if needs else (0, True))
    if needs:
        (line,) = done.stderr.splitlines()
        assert line.endswith(f"needs {needs}: pip install 'fleet-twin[export]'")


def test_shapes_hold_every_weight_of_the_model():
    model = random_model(0, planes=3, coarse_bits=2)
    layers = shapes_of(model).layers
    assert sum(layer.weights for layer in layers) == model.weight_count()
    assert [layer.weight_bits for layer in layers] == [2, 2, 2, 2, 2, 1, 1, 1]


@pytest.mark.parametrize("name", bundled_names(MODELS, SUFFIX))
def test_each_bundled_detector_fits_the_zedboard_under_65_us(name):
    found = estimate(load_shapes(name), AcceleratorSettings())
    assert found.figures["share_of_device"] <= 1
    assert found.fine.latency_ns < 65_000
