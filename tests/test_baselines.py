"""The paper's recognisers and cosign, held against published sizes and against their formulas."""

import numpy as np
import pytest
import timm
import torch
from plain_baselines import PlainRecogniser, conv3
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

from isharah import InputError
from isharah.core.layouts import ISHARAH86
from isharah.models.base import Labels, PackedFrames
from isharah.models.keypoints.cosign import GraphBlock, _groups, _two_views
from isharah.models.parts.time_conv import TimeConv
from isharah.models.preset import Dimensions
from isharah.models.registry import ISHARAH_2000, PRESETS
from isharah.models.video import gates
from isharah.models.video.gates import SelfEmphasis
from isharah.training.optimiser import build_optimisers, learning_rate

PARAMETERS = {
    "vac": 33_968_922,
    "smkd": 32_806_464,
    "tlp": 59_167_514,
    "sen": 34_179_082,
    "corrnet": 33_207_330,
    "swin-mstp": 101_766_864,
    "slowfastsign": 133_101_184,
}
SIZE = 64


def build(name, classes=7, **changes):
    torch.manual_seed(0)
    settings = PRESETS[name].settings(ISHARAH_2000).with_changes(changes)
    return PRESETS[name].build(settings, Dimensions(range(classes - 1), ISHARAH86))


@pytest.fixture(scope="module", params=PARAMETERS)
def network(request):
    """With every weight that starts at zero moved, so that each module has an effect, and with no dropout."""
    network = build(request.param, image_size=SIZE, **({"swin": "tiny"} if "swin" in request.param else {}))
    with torch.no_grad():
        for weight in network.parameters():
            if not weight.any():
                weight.normal_(0, 0.02 if weight.ndim > 1 else 0.1)
    return network


def clip(frames):
    return torch.randint(
        256, (frames, SIZE, SIZE, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(frames)
    )


def batch(*clips):
    pixels = torch.cat(clips)
    return PackedFrames(pixels, torch.arange(len(pixels))), torch.tensor([len(each) for each in clips])


def test_parameter_counts_are_the_published_ones(cli):
    listed = cli("models", "--json", "--classes", 1133).json
    expected = {**PARAMETERS, "cosign": 75_546_170, "pose-transformer": 28_141_933}
    assert {name: listed[name]["parameters"] for name in expected} == expected
    assert sum(weight.numel() for weight in build("swin-mstp", 1133, swin="tiny").parameters()) == 80_448_960


def test_each_clip_of_a_batch_gets_what_the_formulas_give_it_alone(network, monkeypatch):
    monkeypatch.setitem(gates._MAP_VALUES, "cpu", 50_000)  # several chunks
    plain, encoder = PlainRecogniser(network).eval(), network.encoder
    clips, labels = [clip(9), clip(14)], Labels(torch.tensor([1, 2]), [2])
    scaled = [(each.permute(0, 3, 1, 2) - encoder.pixel_mean) / encoder.pixel_std for each in clips]
    with torch.no_grad():
        together = network(*batch(*clips))
        for at, frames in enumerate(scaled):
            loss, log_probs = plain(*plain.pad([frames]), labels.classes, torch.tensor([2]))
            assert together.steps[at] == log_probs.shape[1] == network.steps(len(frames))
            torch.testing.assert_close(together.log_probs[at, : log_probs.shape[1]], log_probs[0], atol=1e-3, rtol=1e-3)
        network.training = True  # the losses, while norms and dropout stay as in evaluation
        torch.testing.assert_close(network.loss(network(*batch(clips[1])), labels), loss, atol=1e-3, rtol=1e-4)


def test_every_parameter_gets_a_gradient_and_is_in_the_optimiser(network):
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.bfloat16, enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16"))):
        output = network.train()(*batch(clip(8), clip(5)))
    network.loss(output, Labels(torch.tensor([1, 2, 3]), [2, 1])).backward()
    idle = [
        name
        for name, weight in network.named_parameters()
        if weight.grad is None or not (weight.grad.any() and weight.grad.isfinite().all())
    ]
    (optimiser,) = build_optimisers(network, network.settings, torch.float32)
    assert (idle, len(optimiser.param_groups[0]["params"])) == ([], len(list(network.parameters())))
    network.zero_grad()


@pytest.mark.parametrize("name", ["vac", "corrnet"])
def test_checkpointing_keeps_less_and_gives_the_same_gradients(name):
    kept, gradients = [], []
    for checkpointing in (False, True):
        network, sizes = build(name, checkpointing=checkpointing), []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, sizes=sizes: sizes.append(x.numel()) or x, lambda x: x):
            features, _ = network.encoder.encode(batch(clip(40))[0], [40])
        features.square().sum().backward()
        kept.append(sum(sizes))
        gradients.append(network.encoder.backbone.conv1.weight.grad)
    assert kept[1] < kept[0] / 3
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [((5, 1, 1), 4, (2, 0, 0)), ((5, 1, 1), 1, 0), ((9, 3, 3), 1, (4, 1, 1))]
)
def test_time_convolution_treats_each_clip_alone(kernel, stride, padding):
    conv, lengths = TimeConv(3, 4, kernel, (stride, 1, 1), padding), [8, 16, 12]
    x = torch.randn(sum(lengths), 3, 2, 5)
    alone = [conv3(conv, each.transpose(0, 1)[None])[0].transpose(0, 1) for each in x.split(lengths)]
    torch.testing.assert_close(conv(x, lengths), torch.cat(alone))


def test_the_papers_schedules():
    for name, epochs, first, second in (("vac", 40, 20, 35), ("tlp", 80, 40, 60), ("swin-mstp", 40, 20, 30)):
        settings = PRESETS[name].settings(ISHARAH_2000)
        rates = [learning_rate(settings, epoch / settings.epochs) for epoch in range(settings.epochs)]
        assert rates == pytest.approx([1e-4] * first + [2e-5] * (second - first) + [4e-6] * (epochs - second))


def test_graph_block_follows_its_formula():
    hands = _groups(ISHARAH86)[1]
    block, x = GraphBlock(4, 6, hands).eval(), torch.randn(7, 4, 2, 21)
    assert block.graph.sum((0, 1)).tolist() == pytest.approx([1] * 21)
    assert block.graph[1, 0].nonzero().flatten().tolist() == [1, 5, 17]  # the wrist's neighbours
    nn.init.normal_(block.graph)
    for hand in range(2):
        own = x[:, :, hand].transpose(0, 1)[None]  # [1, channels, frames, joints]
        sets = F.conv2d(own, block.spatial.weight[:, :, 0], block.spatial.bias).unflatten(1, (2, 6))
        mixed = block.spatial_norm(torch.einsum("nkctv,kvw->nctw", sets, block.graph)).relu()
        timed = block.temporal_norm(F.conv2d(mixed, block.temporal.weight[..., 0], block.temporal.bias, padding=(2, 0)))
        expected = (timed + block.shortcut(own)).relu()[0].transpose(0, 1)
        torch.testing.assert_close(block(x, [7])[:, :, hand], expected, atol=1e-5, rtol=1e-4)


def test_cosigns_views_hide_different_cells():
    torch.manual_seed(0)
    first, second = _two_views([25_000], 4)
    assert (first | second).all()
    assert [(~view).float().mean().item() for view in (first, second)] == pytest.approx([0.2, 0.2], abs=0.02)
    assert (first.view(-1, 25, 4).float().std(1) == 0).all()


def test_encoder_weights_come_by_name_or_from_a_file(tmp_path, caplog):
    theirs = timm.create_model("resnet18.tv_in1k", pretrained=True).eval()
    save_file(theirs.state_dict(), tmp_path / "resnet.safetensors")
    pictures = torch.randn(2, 3, SIZE, SIZE)
    for source in ("default", str(tmp_path / "resnet.safetensors")):
        network = build("vac", pretrained=source).eval()
        network.load_pretrained()
        torch.testing.assert_close(
            network.encoder(pictures, ()), theirs.forward_features(pictures).mean((2, 3)), atol=1e-4, rtol=1e-4
        )
    assert "random weights" not in caplog.text
    build("vac", pretrained="none").load_pretrained()
    assert "random weights" in caplog.text
    with pytest.raises(InputError, match="Can't load 'nonsense'"):
        build("vac", pretrained="nonsense").load_pretrained()


@pytest.mark.parametrize("name", ["resnet50", "resnet101"])
def test_slowfasts_slow_path_starts_as_the_named_resnet(name, monkeypatch):
    theirs = timm.create_model(name, num_classes=0).eval()
    for key, weight in theirs.state_dict().items():
        if "bn" in key and weight.ndim:
            weight.copy_(torch.from_numpy(np.random.default_rng(len(key)).uniform(0.2, 0.6, weight.shape)))
    offered = {name: theirs, "resnet18": timm.create_model("resnet18", num_classes=0)}
    monkeypatch.setattr(timm, "create_model", lambda asked, **_: offered[asked])
    ours, video = build("slowfastsign").encoder.eval(), torch.randn(8, 3, 32, 32)
    ours.load_pretrained(name)
    with torch.no_grad():
        torch.testing.assert_close(ours(video, [8])[::4, :2048], theirs(video[::4]), atol=1e-4, rtol=1e-3)
    with pytest.raises(InputError, match="Can't load 'resnet18' as ResNet-50 or ResNet-101"):
        ours.load_pretrained("resnet18")


def test_slowfast_loads_pytorchvideos_checkpoint(tmp_path, monkeypatch):
    # As it is imported, fvcore scripts two losses that aren't used here, and newer torch has no `jit.script`.
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)
    hub = pytest.importorskip("pytorchvideo.models.hub")
    theirs = hub.slowfast_16x8_r101_50_50().eval()
    for name, weight in theirs.state_dict().items():
        if "norm" in name and weight.ndim:
            weight.copy_(torch.from_numpy(np.random.default_rng(len(name)).uniform(0.2, 0.6, weight.shape)))
    torch.save({"model_state": theirs.state_dict()}, tmp_path / "kinetics.pyth")
    ours = build("slowfastsign").encoder.eval()
    ours.load_pretrained(str(tmp_path / "kinetics.pyth"))

    # With its fusions silenced, their network is our two paths.
    for block in theirs.blocks[:4]:
        nn.init.zeros_(block.multipathway_fusion.norm.weight), nn.init.zeros_(block.multipathway_fusion.norm.bias)
    video = torch.randn(1, 3, 8, 32, 32)
    with torch.no_grad():
        slow, fast = nn.Sequential(*theirs.blocks[:5])([video[:, :, ::4], video])
        expected = torch.cat([slow.repeat_interleave(4, 2), fast], 1).mean((3, 4))[0].T
        torch.testing.assert_close(ours(video[0].transpose(0, 1), [8]), expected, atol=1e-4, rtol=1e-3)
    save_file({"other": torch.ones(1)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="Nothing in it fits"):
        ours.load_pretrained(str(tmp_path / "other.safetensors"))


@pytest.mark.parametrize("side", [1, 2, 4])
def test_a_gate_learns_alike_in_bfloat16_on_maps_smaller_than_its_kernel(side):
    torch.manual_seed(0)
    gate, x = SelfEmphasis(512), torch.randn(30, 512, side, side)
    weights = [scale.weight for scale in gate.spatial.scales]
    exact = torch.autograd.grad(gate(x, [14, 16]).square().sum(), weights)
    with torch.autocast("cpu", torch.bfloat16):
        loss = gate(x, [14, 16]).float().square().sum()
    for ours, theirs in zip(torch.autograd.grad(loss, weights), exact, strict=True):
        torch.testing.assert_close(ours, theirs, atol=0.05 * float(theirs.abs().max()), rtol=0)
