"""What splicing and augmentation make of clips whose every frame says where it came from."""

from itertools import groupby

import numpy as np
import pytest
import torch
from recordings import one_camera

from isharah.core.layouts import ISHARAH86
from isharah.models.settings import Settings
from isharah.training.keypoint_augment import KeypointAugmentation
from isharah.training.splicing import Segment, Splicer, join

SIGN_FRAMES = 10
LABELS = [[1, 2, 3], [4, 5, 6, 7], [8, 9], [1, 5, 9], [11, 12, 13], [14, 15, 16]]
SIGNERS = ["a", "a", "a", "a", "b", "b"]
HANDS = slice(0, 42)


def peaked(label):
    """Log-probabilities with a step for each frame, and each gloss peaking in the middle of its sign."""
    logits = np.zeros((len(label) * SIGN_FRAMES, 17), "f4")
    logits[:, 0] = 10
    for at, gloss in enumerate(label):
        logits[at * SIGN_FRAMES + 4 : at * SIGN_FRAMES + 6, gloss] = 20
    return torch.tensor(logits).log_softmax(1).numpy()


@pytest.fixture
def splicer():
    """The model misreads the fourth clip."""
    splicer = Splicer([Segment(at, 0, len(each) * SIGN_FRAMES, each) for at, each in enumerate(LABELS)], SIGNERS)
    splicer.cut(peaked([1, 6, 9] if at == 3 else label) for at, label in enumerate(LABELS))
    splicer.index()
    return splicer


def test_a_spliced_clip_shows_its_label_in_one_signers_whole_signs(splicer):
    rng, made = np.random.default_rng(0), set()
    for clip in [0, 1, 2, 4] * 100:
        segments = splicer.splice(clip, rng)
        for at, segment in enumerate(segments):
            shown = np.repeat(LABELS[segment.clip], SIGN_FRAMES)[segment.first : segment.end]
            assert [(gloss, len(list(run))) for gloss, run in groupby(shown)] == [(*segment.label, SIGN_FRAMES)]
            assert SIGNERS[segment.clip] == SIGNERS[clip] and segment.clip != 3
            assert (segment.first == 0) == (at == 0)  # the rest at either end stays at that end
            assert (segment.end == splicer.clips[segment.clip].end) == (at == len(segments) - 1)
        made.add(tuple(gloss for segment in segments for gloss in segment.label))
    assert len(made - set(map(tuple, LABELS))) > 50
    assert {len(label) for label in made} == {2, 3, 4, 5}


def test_a_clip_that_the_model_misreads_is_never_cut(splicer):
    assert splicer.splice(3, np.random.default_rng(0)) == [splicer.clips[3]]


def test_joined_segments_are_laid_shoulder_on_shoulder(signers):
    clip = one_camera(signers.perform(["انا", "B"], "s1")).astype("f4")
    np.testing.assert_allclose(join([clip, clip * 3 + 250], ISHARAH86), np.concatenate([clip, clip]), atol=0.05)


@pytest.fixture
def batch(signers):
    torch.manual_seed(0)
    clip = signers.perform(["انا", "B"], "s1")
    return torch.from_numpy(clip[np.isfinite(clip[:, HANDS]).all((1, 2))]).nan_to_num(1).expand(200, -1, -1, -1)


def test_augmentation_that_is_off_changes_nothing(batch):
    assert torch.equal(KeypointAugmentation(ISHARAH86, Settings())(batch), batch)


def test_distortion_is_one_camera_and_one_build_for_a_whole_clip(batch):
    changed = KeypointAugmentation(ISHARAH86, Settings(distortion=1))(batch).double()
    body, own = changed[:, :, 42:].flatten(1, 2), batch[:, :, 42:].flatten(1, 2).double()
    cameras = torch.linalg.lstsq(own, body).solution
    torch.testing.assert_close(own @ cameras, body, atol=0.01, rtol=0)
    tilts = torch.rad2deg(torch.asin(cameras[:, 1, 0]))
    assert 10 < tilts.abs().max() <= 12.01 and abs(tilts.mean()) < 2 and cameras.det().min() > 0.8

    def bones(clips):
        return (clips[:, :, 9] - clips[:, :, 0]).norm(dim=-1)

    growth = bones(changed) / bones(batch.double() @ cameras[:, None])
    assert 0.05 < growth.mean(1).std() < 0.25 and growth.std(1).median() < 0.03


def test_occlusion_hides_whole_parts_and_moves_nothing(batch):
    changed = KeypointAugmentation(ISHARAH86, Settings(occlusion=0.5))(batch)
    missing = changed.isnan().any(3)
    assert torch.equal(changed[~missing], batch[~missing])
    right, face, body = (missing[..., ISHARAH86.indices(part)] for part in ("right_hand", "face", "body"))
    assert torch.equal(right.any(2), right.all(2)) and 0.1 < right.float().mean() < 0.3
    for part, share in ((face, 0.3), (body, 0.15)):  # for a whole clip
        assert torch.equal(part.flatten(1).any(1), part.flatten(1).all(1))
        assert part.float().mean() == pytest.approx(share, abs=0.08)
