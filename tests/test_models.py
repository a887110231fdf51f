"""What every keypoint preset must do, and what `pose` promises beyond that."""

import numpy as np
import pytest
import torch

from isharah.core.keypoints import Layout, Part
from isharah.core.layouts import HANDS42, ISHARAH86, LAYOUTS
from isharah.inference.inputs import pad
from isharah.models.base import Labels
from isharah.models.keypoints.hands import repair_hands
from isharah.models.preset import Dimensions, Task
from isharah.models.registry import PRESETS
from isharah.models.settings import DataSize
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
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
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
