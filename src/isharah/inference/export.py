"""A recogniser as one ONNX file, for any clip length, with its input preparation inside."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from isharah.core.errors import InputError
from isharah.core.files import StrPath, atomic
from isharah.core.keypoint_checks import faults, placeholders
from isharah.core.keypoints import Layout
from isharah.core.outputs import refuse_overwrite
from isharah.core.version import VERSION
from isharah.inference.inputs import KeypointInputs, VideoInputs
from isharah.inference.model import Model, load_model
from isharah.models.base import PackedFrames
from isharah.models.parts.head import BiLSTM, Head

_EXAMPLE_FRAMES = 53
_GATES = [0, 3, 1, 2]  # torch's gates in ONNX's order
_CAUSE = "cause"  # of a node's failure. It becomes the node's name, which the runtime's error quotes


class _OnnxBiLSTM(nn.Module):
    """ONNX's own operator, since torch's export of an LSTM keeps the example's length."""

    def __init__(self, source: BiLSTM) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        for sides in zip(source.onward, source.backward, strict=True):
            inner, outer, *biases = (
                torch.stack([side.get_parameter(name).unflatten(0, (4, -1))[_GATES].flatten(0, 1) for side in sides])
                for name in ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
            )
            self.layers.append(nn.ParameterList([inner, outer, torch.cat(biases, 1)]))

    def forward(self, x: Tensor, steps: Tensor) -> Tensor:
        x = x.transpose(0, 1)
        for layer in self.layers:
            weights, width = list(layer.parameters()), x.shape[2] // 2
            options: dict[str, Any] = {"direction": "bidirectional", "hidden_size": width}
            both = torch.onnx.ops.symbolic(
                "LSTM", [x, *weights], options, dtype=x.dtype, shape=[x.shape[0], 2, 1, width]
            )
            x = both.view(x.shape)
        return x.transpose(0, 1)


class _OneClip(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.inputs = model.run.load_network(), model.inputs
        for head in (module for module in self.network.modules() if isinstance(module, Head)):
            head.add_module("context", _OnnxBiLSTM(head.context))

    def forward(self, clip: Tensor) -> Tensor:
        step, frames = self.inputs.frame_step, clip.shape[0]
        seen = frames if step == 1 else torch.sym_max(1, (2 * frames + step) // (2 * step))  # as `subsample`
        if isinstance(self.inputs, KeypointInputs):
            clip = _checked(clip, self.inputs.layout)
        clip, lengths = clip.index_select(0, torch.arange(seen) * step), torch.full((1,), seen)
        if isinstance(self.inputs, VideoInputs):
            size, margin = self.inputs.size, (self.inputs.stored_size - self.inputs.size) // 2
            output = self.network(
                PackedFrames(clip.narrow(1, margin, size).narrow(2, margin, size), torch.arange(seen)), lengths
            )
        else:
            output = self.network(clip[None], lengths)
        log_probs: Tensor = output.log_probs[0]
        return log_probs


def _checked(clip: Tensor, layout: Layout) -> Tensor:
    """With NaN for all that is missing. A graph can't raise an error, so a fault makes an index out of range."""
    marked = torch.cat([marked for _, marked in placeholders(clip, layout)], 1)
    clip = clip.masked_fill((marked | (clip == 0).all(2) | clip.isnan().any(2))[..., None], torch.nan)
    for cause, holds in faults(clip, layout):
        clip = clip + torch.onnx.ops.symbolic(
            "Gather", [torch.zeros(1), holds.long()[None]], dtype=clip.dtype, shape=[1], metadata_props={_CAUSE: cause}
        )
    return clip


def export(run: StrPath | Model, out: StrPath, *, force: bool = False) -> None:
    """Write a recogniser as ONNX: a graph from `clip` to `log_probs` [steps, classes].

    Its metadata names the classes and the points.
    """
    if (path := Path(out)).suffix.lower() != ".onnx":
        raise InputError(f"{path} should end in .onnx.")
    refuse_overwrite(path, force)
    model = load_model(run, hub=False)
    if model.task.writes_text:
        raise InputError(f"{model.run.path} is a translator, and only recognisers can be exported.")
    info, inputs = model.run.info, model.inputs
    if isinstance(inputs, VideoInputs):
        example = torch.zeros(
            _EXAMPLE_FRAMES * inputs.frame_step, inputs.stored_size, inputs.stored_size, 3, dtype=torch.uint8
        )
    else:
        example = torch.rand(_EXAMPLE_FRAMES * inputs.frame_step, len(info.layout or ()), 2)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _OneClip(model).eval(),
            (example,),
            input_names=["clip"],
            output_names=["log_probs"],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            verbose=False,
        )
    assert program is not None
    program.model.graph.metadata_props.clear()
    for node in program.model.graph.all_nodes():
        node.name = node.metadata_props.get(_CAUSE, node.name)
        node.metadata_props.clear()  # stack traces, with the user's paths
    facts = {
        "vocabulary": ["", *info.vocabulary],
        "layout": msgspec.to_builtins(info.layout),
        "fps": info.fps,
        "model": info.recipe.model,
        "isharah": VERSION,
    }
    program.model.metadata_props.update({key: json.dumps(fact, ensure_ascii=False) for key, fact in facts.items()})
    with atomic(path) as draft:
        program.save(draft, external_data=False)
