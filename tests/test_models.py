"""What every preset must do, what every keypoint preset must, and what `pose` promises beyond that."""

import numpy as np
import pytest
import torch

from isharah.core.keypoints import Layout, Part
from isharah.core.layouts import HANDS42, ISHARAH86, LAYOUTS
from isharah.inference.inputs import pad
from isharah.models.base import Labels, Translator
from isharah.models.keypoints.hands import repair_hands
from isharah.models.preset import Dimensions, Task
from isharah.models.registry import PRESETS
from isharah.models.settings import DataSize, VideoSettings
from isharah.models.tokenisers.subwords import SubwordTokeniser
from isharah.models.tokenisers.words import WordTokeniser
from isharah.models.video.encoders import FrameEncoder
from isharah.training.keypoint_augment import KeypointAugmentation
from isharah.training.optimiser import Muon, build_optimisers

SIZE = DataSize(clips=100, glosses=400, frames=16_000)
KEYPOINT_PRESETS = [name for name, preset in PRESETS.items() if preset.task == Task("keypoints")]
OWN_LAYOUTS = [
    Layout("three", (Part("left_hand", ("centre",)), Part("right_hand", ("centre",)), Part("body", ("nose",)))),
    Layout("one hand", (ISHARAH86.parts[0],)),
    Layout("no hands", (Part("markers", ("left", "right", "head")),)),
]


def build(name, layout):
    torch.manual_seed(0)
    settings = PRESETS[name].settings(SIZE)
    return PRESETS[name].build(settings, Dimensions("ABCDEFGH", layout)).eval(), settings


def random_clip(frames, layout):
    rng = np.random.default_rng(frames)
    clip = rng.uniform(100, 500, (1, len(layout), 2)) + rng.normal(0, 5, (frames, len(layout), 2)).cumsum(0)
    clip[5:9, : len(layout) // 2] = np.nan
    return clip.astype("f4")


def scores(network, clip):
    with torch.no_grad():
        return network(*pad([np.asarray(clip, "f4")])).log_probs[0]


def tokeniser_of(kind, size):
    if kind in (None, "words"):
        return kind and WordTokeniser(list(map(str, range(size))), ())
    if kind == "mbart":
        return SubwordTokeniser(SubwordTokeniser.placeholder().config, None, list(range(size)), 3)
    from transformers import AutoConfig

    try:
        return SubwordTokeniser(AutoConfig.from_pretrained(kind), None, list(range(size)), None)
    except OSError:
        pytest.skip(f"needs {kind} from the Hugging Face hub")


TOKENISERS = {None: [None], WordTokeniser: ["words"], SubwordTokeniser: ["mbart", "google-t5/t5-small"]}


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, preset in PRESETS.items() for kind in TOKENISERS[preset.tokeniser]]
)
def test_a_preset_declares_what_it_builds(name, kind):
    preset = PRESETS[name]
    settings, task = preset.settings(SIZE), preset.task

    def sized(glosses, tokens):
        layout = ISHARAH86 if task.reads == "keypoints" else None
        dimensions = Dimensions(glosses, layout, tokeniser_of(kind, tokens))
        with torch.device("cpu" if name in ("pose", "pose-to-text") else "meta"):
            return preset.build(settings, dimensions)

    network = sized("ABCD", 37)
    weights = network.state_dict(keep_vars=True)

    def resized_in(other):
        return {key for key, weight in other.state_dict().items() if weight.shape != weights[key].shape}

    def names_of(listed, rows):
        assert set(map(id, listed)) <= set(map(id, weights.values()))
        assert all(weight.squeeze(0).shape[0] == rows for weight in listed)
        return {key for key, weight in weights.items() if any(weight is each for each in listed)}

    by_class = resized_in(sized("ABCDEF", 37))
    assert names_of(network.class_weights(), 5) == by_class
    assert task.writes_glosses == bool(by_class)
    assert task.writes_text == isinstance(network, Translator) == (kind is not None) == ("text" in preset.needs)
    if task.writes_text:
        assert names_of(network.token_weights(), 37) == resized_in(sized("ABCD", 41)) != set()
    reads = {
        "keypoints": bool(getattr(network, "points", None)),
        "video": any(isinstance(module, FrameEncoder) for module in network.modules()),
        "glosses": all(stage.reads == "glosses" for stage in settings.stages()),
    }
    assert [source for source, is_read in reads.items() if is_read] == [task.reads]
    assert isinstance(settings, VideoSettings) == reads["video"]


@pytest.mark.parametrize("name", KEYPOINT_PRESETS)
@pytest.mark.parametrize("layout", [*LAYOUTS.values(), *OWN_LAYOUTS], ids=lambda layout: layout.name)
def test_a_clip_does_not_depend_on_its_batch(name, layout):
    network, _ = build(name, layout)
    clips = [random_clip(frames, layout) for frames in (47, 31, 24, 2)]
    with torch.no_grad():
        together = network(*pad(clips))
    for clip, log_probs, steps in zip(clips, together.log_probs, together.steps, strict=True):
        assert steps == max(0, network.steps(len(clip)))
        torch.testing.assert_close(log_probs[:steps], scores(network, clip)[:steps], atol=2e-4, rtol=0)


@pytest.mark.parametrize("name", KEYPOINT_PRESETS)
def test_every_parameter_learns(name):
    network, settings = build(name, ISHARAH86)
    keypoints, lengths = pad([random_clip(48, ISHARAH86), np.full((40, 86, 2), np.nan, "f4")])
    output = network.train()(KeypointAugmentation(ISHARAH86, settings)(keypoints), lengths)
    network.loss(output, Labels(torch.tensor([1, 1, 2]), [2, 1])).backward()
    gradients = {key: weight.grad for key, weight in network.named_parameters()}
    assert [key for key, grad in gradients.items() if grad is None or not (grad.any() and grad.isfinite().all())] == []
    held = [
        weight
        for each in build_optimisers(network, settings, torch.float32)
        for group in each.param_groups
        for weight in group["params"]
    ]
    assert sorted(map(id, held)) == sorted(map(id, network.parameters()))


def test_pose_ignores_camera_distance_tilt_and_mirroring(signers):
    network, _ = build("pose", ISHARAH86)
    clip = signers.perform(["انا", "هو", "B"], "someone")
    turn = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    for changed in (clip / 1920, clip * 3 + 500, clip @ turn, clip[:, ISHARAH86.mirror] * (-1, 1), clip * (-1, 1)):
        torch.testing.assert_close(scores(network, changed), scores(network, clip), atol=2e-3, rtol=0)
    assert not torch.allclose(scores(network, clip[::-1]), scores(network, clip), atol=0.05)


def test_pose_ignores_which_slot_an_unordered_hand_is_in(signers):
    network, _ = build("pose", HANDS42)
    clip = signers.perform(["انا", "هو", "B"], "s1")[:, :42]
    swapped = np.where(np.random.default_rng(0).random((len(clip), 1, 1)) < 0.5, clip, clip[:, HANDS42.mirror])
    doubled = np.where(np.isnan(swapped), swapped[:, HANDS42.mirror], swapped)
    for changed in (swapped, doubled):
        torch.testing.assert_close(scores(network, changed), scores(network, clip), atol=1e-3, rtol=0)


def test_repair_untangles_slots_and_fills_gaps():
    shape = torch.randn(21, 2, generator=torch.Generator().manual_seed(0))
    shape -= shape.mean(0)
    centres = torch.tensor([[[0, t], [20, -t]] for t in range(7)]).float()
    points = centres[..., None, :] + shape
    found = torch.ones(7, 2, 21, 1)
    points[1] = points[1].flip(0)  # swapped
    points[3] = points[3, 1].clone()  # the second hand twice
    points[5, 0], points[5, 1], found[5, 1] = points[5, 1].clone(), 0, 0  # the second alone, in the first slot
    hands = repair_hands(points[None], found[None], ordered=False)
    torch.testing.assert_close(hands.centre[0], centres)
    assert hands.found[0, :, :, 0].T.tolist() == [[1, 1, 1, 0, 1, 0, 1], [1] * 7]


def test_muon_steps_along_the_orthogonal_factor_of_the_gradient():
    weight = torch.nn.Parameter(torch.zeros(48, 16))
    weight.grad = torch.randn(48, 16, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.3, 3, 16)
    u, _, v = torch.linalg.svd(weight.grad, full_matrices=False)
    Muon([weight], lr=1, weight_decay=0, dtype=torch.float32).step()
    assert torch.cosine_similarity(-weight.flatten(), (u @ v).flatten(), 0) > 0.97
