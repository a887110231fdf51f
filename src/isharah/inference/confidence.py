"""How far each gloss of a prediction can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isharah.ctc.alignment import align
from isharah.inference.forward import Emissions
from isharah.runs.info import UNCALIBRATED, Calibration

_SURE = 1e-4  # no raw probability is nearer than this to 0 or 1
_PRIOR = 2.0  # how strongly a calibration is held to UNCALIBRATED, since dev may have few errors


def confidences(emissions: Emissions, label: Sequence[int], calibration: Calibration) -> list[float]:
    """The probability that each gloss is right, from its peaks in the final log-probabilities and the local ones."""
    peaks = [
        [np.exp(each[first:end, gloss].max()) for gloss, (first, end) in zip(label, align(each, label), strict=True)]
        for each in (emissions.log_probs, emissions.local)
        if each is not None
    ]
    return [
        round(each, 4)
        for each in _sigmoid(calibration[0] * _log_odds(np.array(peaks)).mean(0) + calibration[1]).tolist()
    ]


def calibrate(raw: Sequence[float], right: Sequence[bool]) -> Calibration:
    """Platt scaling: logistic regression from uncalibrated confidences, by Newton's method."""
    x, line = np.column_stack([_log_odds(np.array(raw)), np.ones(len(right))]), np.array(UNCALIBRATED)
    for _ in range(50):
        probs = _sigmoid(x @ line)
        slope = x.T @ (probs - right) + _PRIOR * (line - UNCALIBRATED)
        step = np.linalg.solve(x.T * (probs * (1 - probs)) @ x + _PRIOR * np.eye(2), slope)
        line -= step / max(1, 4 * np.abs(step).max())  # long steps overshoot
    return max(float(line[0]), 0.05), float(line[1])


def _log_odds(probs: NDArray[np.floating]) -> NDArray[np.float64]:
    held = probs.astype(np.float64).clip(_SURE, 1 - _SURE)
    return np.asarray(np.log(held / (1 - held)))


def _sigmoid(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)
