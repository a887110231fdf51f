"""Table 4 of the Isharah paper (Alyami et al., arXiv 2506.03615), to show beside our own results."""

from itertools import product

from isharah.core.errors import InputError
from isharah.datasets.dataset import Dataset
from isharah.reports.results import Cell

_SIZES = (500, 1000, 2000)
_COLUMNS = list(product(("signers", "sentences"), _SIZES, ("dev", "test")))
_WER = {
    "vac": (17.6, 34.1, 18.9, 31.9, 22.5, 34.9, 72.3, 66.6, 57.0, 49.6, 48.1, 40.6),
    "smkd": (19.3, 31.5, 18.5, 35.1, 23.1, 39.0, 72.5, 68.0, 56.6, 48.0, 46.8, 38.8),
    "tlp": (65.5, 73.1, 19.0, 32.0, 23.3, 31.4, 74.1, 70.8, 70.8, 63.3, 54.2, 46.4),
    "sen": (52.3, 55.2, 19.1, 36.4, 23.2, 32.4, 81.9, 76.2, 66.2, 57.3, 54.1, 45.3),
    "corrnet": (50.1, 54.9, 18.8, 31.9, 23.1, 31.2, 82.3, 77.8, 63.7, 55.0, 55.2, 46.5),
    "swin-mstp": (13.2, 28.4, 17.9, 26.6, 26.3, 36.2, 78.6, 73.8, 73.5, 66.1, 47.0, 38.9),
    "slowfastsign": (53.1, 56.4, 19.0, 32.1, 24.3, 27.4, 81.5, 76.4, 65.5, 56.2, 54.0, 45.5),
}


def published_cells(dataset: Dataset, name: str) -> list[Cell]:
    """The paper's scores for the task and the subset that a protocol is."""
    protocol = dataset.protocol(name)
    samples = [sample for ids in protocol.splits.values() for sample in dataset.pick(ids) if sample.sentence]
    is_isharah = all(each.id == f"{each.signer}_{each.sentence}" and str(each.sentence).isdecimal() for each in samples)
    size = max((int(str(each.sentence)) for each in samples), default=0) if is_isharah else 0
    if size not in _SIZES or protocol.apart == "clips":
        raise InputError(f"The paper has scores for Isharah-500, -1000 and -2000, and '{name}' is none of them.")
    return [
        Cell(model, name, split, wer, published=True)
        for model, scores in _WER.items()
        for (*task, split), wer in zip(_COLUMNS, scores, strict=True)
        if task == [protocol.apart, size]
    ]
