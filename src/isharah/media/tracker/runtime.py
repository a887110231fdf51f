"""Running a .tflite network on one thread of OpenVINO, which is imported with its telemetry disabled."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isharah.media.pictures import Pixels

# Importing openvino imports its model converter, which at once sends a usage event and writes an id
# under the home folder. The converter is optional and unused here: a None entry makes that import fail.
_CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
try:
    import openvino
finally:
    if sys.modules.get(_CONVERTER) is None:
        del sys.modules[_CONVERTER]

# A MobileNet inverted residual block, from its projection layer back to its expansion layer.
_BLOCK = ["Convolution", "Clamp", "Add", "GroupConvolution", "Clamp", "Add", "Convolution"]
_DEAD_WEIGHT = 1e-5

# One for the life of the process. Each core gives its thread a new stack for signal handlers, and when
# several are freed out of order the thread is left with a freed one, so that Ctrl-C crashes it.
_CORE = openvino.Core()
PRECISION = "bf16" if "BF16" in _CORE.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"


class Network:
    """A network cut down to the named outputs. It was trained on pixel values from `low` to 1."""

    def __init__(self, path: Path, outputs: str, *, low: int = 0, prune: bool = False) -> None:
        model = _CORE.read_model(path)
        results = [model.get_results()[model.get_result_index(model.output(name))] for name in outputs.split()]
        model = openvino.Model(results, model.get_parameters())
        if prune:
            _drop_dead_channels(model)
        steps = openvino.preprocess.PrePostProcessor(model)
        steps.input().tensor().set_element_type(openvino.Type.u8)
        scaling = steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255 / (1 - low))
        if low:
            scaling.mean(float(-low))
        settings = {
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,  # or every process would take the same core
            "INFERENCE_PRECISION_HINT": PRECISION,
        }
        self._request = _CORE.compile_model(steps.build(), "CPU", settings).create_infer_request()
        self._input = self._request.get_input_tensor().data
        self.side: int = self._input.shape[1]

    def __call__(self, picture: Pixels) -> list[NDArray[np.float32]]:
        """The outputs are views, good until the next call."""
        self._input[0] = picture
        return [output[0] for output in self._request.infer(share_outputs=True).to_tuple()]


def _drop_dead_channels(model: "openvino.Model") -> None:
    """Prune expansion channels whose projection weights are about 0. Over half of the hand network's widest are."""
    for last in model.get_ordered_ops():
        block = [last]
        while len(block) < len(_BLOCK) and block[-1].get_input_size():
            block.append(block[-1].input_value(0).get_node())
        if [layer.get_type_name() for layer in block] != _BLOCK:
            continue
        stored = last.input_value(1).get_node()
        while stored.get_type_name() != "Constant":
            stored = stored.input_value(0).get_node()
        weights = stored.get_data()  # [out, in, 1, 1], in either order of the last three
        strength = abs(weights.reshape(len(weights), -1)).max(axis=0)
        count = -(-np.count_nonzero(strength > _DEAD_WEIGHT) // 16) * 16  # whole vector registers
        live = np.sort(np.argsort(-strength, kind="stable")[:count])
        for position, axis in [(0, 1), (2, 1), (3, 0), (5, 1), (6, 0)]:
            kept = openvino.opset13.gather(block[position].input_value(1), live, axis)
            block[position].input(1).replace_source_output(kept.output(0))
    model.validate_nodes_and_infer_types()
