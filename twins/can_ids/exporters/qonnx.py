"""QONNX graphs for FINN, one for each branch, with their folding files.

The graphs are already lowered to matrix products on bits, 0 for -1 and 1 for +1. ONNX
convolutions pad with 0, which FINN silently builds as -1; on bits the two agree, so the graph
gives the same answers before FINN has touched it and after.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from accelerators.devices import read_device
from accelerators.finn.blocks import MatrixUnit
from accelerators.finn.folding import Fold, folding_file
from accelerators.finn.fpga import Fpga
from accelerators.settings import AcceleratorSettings
from accelerators.shapes import LayerShape
from foundation.documents import to_yaml
from foundation.errors import InputError
from twins.can_ids.exporters.chains import ExportedLayer, chains, verdict_rule
from twins.can_ids.exporters.shapes import shapes_of
from twins.can_ids.model import CanModel

_DOMAIN = "qonnx.custom_op.general"
_OPSET = 13


def files(model: CanModel, settings: AcceleratorSettings) -> dict[str, bytes]:
    device = read_device(settings)
    if not isinstance(device, Fpga):
        raise InputError(f"QONNX is folded for an FPGA, and {device.board} is not one")
    design = device.design(shapes_of(model), settings)
    folding = folding_file(design.shapes, design.folding)
    written = {"folding.yaml": to_yaml(folding).encode()}
    for name, chain in chains(model).items():
        written[f"{name}.onnx"] = _Graph(name, chain).serialise()
        nodes = _node_settings([exported.shape for exported in chain], folding.layers)
        written[f"{name}.folding.json"] = json.dumps(nodes, indent=2).encode()
    # The fine graph counts agreeing bits, and the sum of ±1 products is twice that less the depth.
    depth = design.shapes.fine[-1].depth
    return written | verdict_rule(model, "0 for -1 and 1 for +1", sum_scale=2, sum_offset=-depth)


class _Graph:
    def __init__(self, name: str, chain: Sequence[ExportedLayer]) -> None:
        self._graph = helper.make_graph([], name, [], [])
        first = chain[0].shape
        shape = [1, first.depth] if first.dense else [1, first.height, first.width, first.channels]
        self._graph.input.append(helper.make_tensor_value_info("input", TensorProto.FLOAT, shape))
        self._annotate("input", "BINARY", shape)
        self._tensor, self._shape = "input", shape
        for exported in chain:
            self._layer(exported)
        self._graph.output.append(self._graph.value_info.pop())

    def serialise(self) -> bytes:
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_DOMAIN, 1)]
        model = helper.make_model(self._graph, producer_name="fleet-twin", opset_imports=opsets)
        model.ir_version = helper.find_min_ir_version_for(opsets[:1])
        return bytes(model.SerializeToString())

    def _layer(self, exported: ExportedLayer) -> None:
        layer, thresholds = exported.shape, exported.thresholds
        if layer.windowed:
            self._node(
                "Im2Col",
                f"{layer.name}_windows",
                [1, layer.out_height, layer.out_width, layer.depth],
                "BINARY",
                kernel_size=[layer.kernel] * 2,
                stride=[layer.stride] * 2,
                pad_amount=[layer.padding] * 4,
                input_shape=str(tuple(self._shape)).replace(" ", ""),
            )
        matrix = exported.weights.reshape(layer.outputs, layer.depth).T
        sums = (f"{layer.name}_sums", [*self._shape[:-1], layer.outputs])
        # Either product is half of the sum of ±1 terms plus an offset.
        if layer.weight_bits == 1:
            offset = np.full(layer.outputs, layer.depth)
            self._node("XnorPopcountMatMul", *sums, "UINT32", (matrix > 0, "BINARY"))
        else:  # FINN multiplies wider weights by no fewer than two bits
            offset = matrix.sum(axis=0)
            self._threshold(f"{layer.name}_widened", np.tile([1, 2, 2], (layer.depth, 1)), "UINT2")
            self._node("MatMul", *sums, "INT32", (matrix, f"INT{layer.weight_bits}"))
        if thresholds is not None:
            self._threshold(layer.name, (thresholds + offset + 1)[:, None] // 2, "BINARY")

    def _threshold(self, name: str, thresholds: NDArray[Any], datatype: str) -> None:
        attributes = {"out_dtype": datatype, "data_layout": "NHWC" if self._shape[2:] else "NC"}
        self._node(
            "MultiThreshold", name, self._shape, datatype, (thresholds, "INT32"), **attributes
        )

    def _node(
        self,
        operator: str,
        name: str,
        shape: list[int],
        datatype: str,
        constant: tuple[NDArray[Any], str] | None = None,
        **attributes: Any,
    ) -> None:
        inputs = [self._tensor]
        if constant is not None:
            inputs.append(f"{name}_constant")
            values = numpy_helper.from_array(constant[0].astype(np.float32), inputs[1])
            self._graph.initializer.append(values)
            self._describe(inputs[1], list(values.dims), constant[1])
        domain = "" if operator == "MatMul" else _DOMAIN
        node = helper.make_node(operator, inputs, [name], name, domain=domain, **attributes)
        self._graph.node.append(node)
        self._describe(name, shape, datatype)
        self._tensor, self._shape = name, shape

    def _describe(self, name: str, shape: list[int], datatype: str) -> None:
        self._graph.value_info.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        self._annotate(name, datatype, shape)

    def _annotate(self, name: str, datatype: str, shape: list[int]) -> None:
        notes = self._graph.quantization_annotation.add(tensor_name=name)
        notes.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
        if len(shape) == 4:
            notes.quant_parameter_tensor_names.add(key="tensor_layout", value=str(list("NHWC")))


def _node_settings(layers: Sequence[LayerShape], folds: Mapping[str, Fold]) -> dict[str, Any]:
    """FINN's folding file, which names nodes by their operator and their order in the graph."""
    nodes: dict[str, Any] = {"Defaults": {}}

    def add(operator: str, **attributes: object) -> None:
        nodes[f"{operator}_{sum(name.startswith(operator) for name in nodes)}"] = attributes

    for layer in layers:
        fold = folds[layer.name]
        window_simd = fold.window_simd or layer.channels
        if layer.padding:
            add("FMPadding_rtl", SIMD=window_simd)
        if layer.windowed:
            parallel = int(fold.parallel_window)
            add("ConvolutionInputGenerator_rtl", SIMD=window_simd, parallel_window=parallel)
        if layer.weight_bits > 1:
            add("Thresholding_rtl", PE=fold.simd)
        # FINN's own minimisation takes a count of agreeing bits for a signed sum, and it overflows.
        bits = MatrixUnit(layer, fold.pe, fold.simd).sum_bits
        sums = f"UINT{bits}" if layer.weight_bits == 1 else f"INT{bits + 1}"
        add("MVAU_hls", PE=fold.pe, SIMD=fold.simd, accDataType=sums, resType="lut")
    return nodes
