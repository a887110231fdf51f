"""A clip's glosses with their times, and how far each can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isharah.core.records import Sign
from isharah.inference.alignment import LogProbs, align

Calibration = tuple[float, float]  # the slope and offset of a line from raw log-odds to true ones

UNCALIBRATED = (1.0, 0.0)

_SURE = 1e-4  # no raw chance is nearer than this to 0 or 1
_PRIOR = 2.0  # how strongly a calibration is held to UNCALIBRATED, since dev may have few errors


def timed_signs(
    glosses: Sequence[str],
    label: Sequence[int],
    scores: tuple[LogProbs, LogProbs],
    spans: Sequence[tuple[int, int]],
    fps: float | None,
    calibration: Calibration,
) -> list[Sign]:
    """`scores` are the model's final log-probabilities and its local ones. Confidence asks both. `spans` are frames."""
    peaks = [
        [np.exp(each[first:end, gloss].max()) for gloss, (first, end) in zip(label, align(each, label), strict=True)]
        for each in scores
    ]
    confidences = _sigmoid(calibration[0] * _log_odds(np.array(peaks)).mean(0) + calibration[1]).tolist()
    times = [[round(edge / fps, 3) if fps else None for edge in span] for span in spans]
    return [
        Sign(gloss, start, end, round(own, 4))
        for gloss, (start, end), own in zip(glosses, times, confidences, strict=True)
    ]


def calibrate(confidences: Sequence[float], right: Sequence[bool]) -> Calibration:
    """Logistic regression from uncalibrated confidences, by Newton's method."""
    x, line = np.column_stack([_log_odds(np.array(confidences)), np.ones(len(right))]), np.array(UNCALIBRATED)
    for _ in range(50):
        chances = _sigmoid(x @ line)
        slope = x.T @ (chances - right) + _PRIOR * (line - UNCALIBRATED)
        step = np.linalg.solve(x.T * (chances * (1 - chances)) @ x + _PRIOR * np.eye(2), slope)
        line -= step / max(1, 4 * np.abs(step).max())  # long steps overshoot
    return max(float(line[0]), 0.05), float(line[1])


def _log_odds(chances: NDArray[np.floating]) -> NDArray[np.float64]:
    held = chances.astype(np.float64).clip(_SURE, 1 - _SURE)
    return np.asarray(np.log(held / (1 - held)))


def _sigmoid(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
