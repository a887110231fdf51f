"""What MPS lacks, simulated on the CPU from torch's own tables."""

import re
from pathlib import Path

import pytest
import torch
import torchgen
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import isharah
from isharah.core.errors import InputError
from isharah.training.learner import Learner

SMALL = {"width": 32, "depth": 2, "precision": "fp32"}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.dtypes = set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        self.names.add(operation.name().removeprefix("aten::"))
        self.dtypes |= {each.dtype for each in tree_leaves((args, kwargs, result)) if isinstance(each, torch.Tensor)}
        return result


def without_an_mps_kernel(names):
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_text(encoding="utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    kernels = {entry["func"].partition("(")[0]: entry for entry in entries}
    for name in names & kernels.keys():
        delegate = kernels.get(kernels[name].get("structured_delegate"), {})
        backends = " ".join([*kernels[name].get("dispatch", ()), *delegate.get("dispatch", ())])
        if backends and not re.search(r"\b(MPS|Composite\w+Autograd(NonFunctional)?)\b", backends):
            yield name


def test_the_demos_model_needs_nothing_that_mps_lacks(rows, make_dataset, tmp_path, monkeypatch):
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, check, lambda *_: False)
    dataset = make_dataset(rows[::12], fps=30)
    with Operations() as used:
        isharah.evaluate(isharah.train(dataset, tmp_path / "run", epochs=2, settings=SMALL), dataset)
    assert torch.float32 in used.dtypes and torch.float64 not in used.dtypes
    # MPS has its own kernel for attention, and CTC is always done on the CPU there.
    assert [name for name in without_an_mps_kernel(used.names) if not re.search("for_cpu|ctc_loss", name)] == []
    assert list(without_an_mps_kernel({"mkldnn_rnn_layer", "add.Tensor"})) == ["mkldnn_rnn_layer"]


def test_running_out_of_memory_is_explained(rows, make_dataset, tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 17.9 GB, max allowed: 18.1 GB).")

    monkeypatch.setattr(Learner, "_gradients", exhausted)
    with pytest.raises(InputError, match="ran out of memory"):
        isharah.train(make_dataset(rows[:8], fps=30), tmp_path / "run", epochs=1, settings=SMALL)
