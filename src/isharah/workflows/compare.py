"""Comparing two systems' outputs. No model is loaded."""

from pathlib import Path

from isharah.core.files import StrPath
from isharah.datasets.dataset import Dataset
from isharah.datasets.references import open_reference
from isharah.scoring.recognition import Comparison, Unit
from isharah.scoring.reference import ScoringOptions
from isharah.scoring.translation import Rouge, TextComparison, Tokenize


def compare(
    reference: StrPath | Dataset,
    a: StrPath,
    b: StrPath,
    *,
    protocol: str | None = None,
    split: str | None = None,
    text: bool = False,
    cleanup: str | None = None,
    tokenize: Tokenize | None = None,
    rouge: Rouge | None = None,
    resample: Unit | None = None,
) -> Comparison | TextComparison:
    """Test whether two systems' scores on the same clips differ by more than chance."""
    truth, _ = open_reference(reference, protocol, split, ScoringOptions(text, cleanup, tokenize, rouge, resample))
    return truth.compare_systems(truth.score_file(Path(a)), truth.score_file(Path(b)))
