"""Long recordings, assembled from one signer's separate takes."""

from typing import NamedTuple

import numpy as np

FPS = 30
SLIPS = 0.04  # each of skips, retakes and false starts


class Signed(NamedTuple):
    sentence: str | None  # None for a false start
    first: int  # frame
    end: int
    signing: tuple[int, int]  # the frames between its own lead-in and lead-out


def signed(sentence: str | None, first: int, take: np.ndarray) -> Signed:
    """Signing lasts from the first to the last time that a hand is a quarter of the way up."""
    top = np.fmin(take[:, :21, 1].mean(1), take[:, 21:42, 1].mean(1))
    raised = np.flatnonzero(top < np.nanquantile(top, 0.98) * 0.75 + np.nanmin(top) * 0.25)
    return Signed(sentence, first, first + len(take), (first + raised[0], first + raised[-1] + 1))


def rest(before: np.ndarray, after: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    """From one frame to another with no jump, jittering by a tenth of a hand's size or so."""
    if len(before) == 42:  # hands in no fixed order take the shorter way
        after = min(after, np.roll(after, 21, 0), key=lambda each: np.nansum(np.abs(each - before)))
    share = np.linspace(0, 1, frames + 2)[1:-1, None, None]
    still = np.where(share < 0.5, before, after)
    line = np.where(np.isnan(before + after), still, before + (after - before) * share)
    size = np.nan_to_num(np.fmax(before[:21].std(0), after[:21].std(0)).mean())
    return line + rng.normal(0, 0.08 * size, line.shape) + rng.normal(0, 0.05 * size, (frames, 1, 2))


def join(parts: list[tuple[str | None, np.ndarray]], rng, rests=(0.3, 3)) -> tuple[np.ndarray, list[Signed]]:
    frames, truth, at = [], [], 0
    for name, take in parts:
        frames += [rest(frames[-1][-1] if frames else take[0], take[0], round(rng.uniform(*rests) * FPS), rng), take]
        truth.append(signed(name, at + len(frames[-2]), take))
        at = truth[-1].end
    return np.concatenate([*frames, rest(take[-1], take[-1], FPS, rng)]).astype("f4"), truth


def one_camera(take: np.ndarray) -> np.ndarray:
    """An isharah86 take, moved and scaled so that its shoulders are where every other's are."""
    left, right = np.nanmean(take[:, 72:74], 0)
    return (take - (left + right) / 2) * 300 / np.hypot(*(left - right)) + 700


def false_start(take: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A third to a half of the take, after which the hands drop."""
    begun = take[: round(len(take) * rng.uniform(0.3, 0.5))]
    return np.concatenate([begun, rest(begun[-1], take[-1], FPS // 3, rng)])


def with_slips(takes: dict[str, list[np.ndarray]], rng: np.random.Generator) -> list[tuple[str | None, np.ndarray]]:
    """One take of each sentence in order, but for the slips."""
    slips = rng.permutation(len(takes)) // max(1, round(SLIPS * len(takes)))
    parts = []
    for slip, (name, own) in zip(slips, takes.items(), strict=True):
        first, second = (own[at % len(own)] for at in rng.permutation(max(2, len(own)))[:2])
        parts += {0: [], 1: [(name, first), (name, second)], 2: [(None, false_start(first, rng)), (name, second)]}.get(
            slip, [(name, first)]
        )
    return parts


def judge(takes, truth: list[Signed], fps: float = FPS) -> dict[str, int]:
    """A kept take is right if it has an IoU of a half with the last true one, and touches no other's signing."""
    last, kept = (
        {each.sentence: each for each in truth if each.sentence},
        {each.sentence: each for each in takes if each.kept},
    )
    counts = dict.fromkeys(("right", "wrong_unflagged", "flagged"), 0)
    for name, take in kept.items():
        first, end, true = take.start * fps, take.end * fps, last.get(name)
        right = bool(true) and (
            min(end, true.end) - max(first, true.first) >= (max(end, true.end) - min(first, true.first)) / 2
            and not any(first < each.signing[1] and end > each.signing[0] for each in truth if each is not true)
        )
        counts["right"] += right
        counts["wrong_unflagged"] += not right and not take.flag
        counts["flagged"] += bool(take.flag)
    return {**counts, "sentences": len(last), "set_aside": len(takes) - len(kept)}
