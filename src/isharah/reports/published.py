"""Tables 4 and 5 of the Isharah paper (Alyami et al., arXiv 2506.03615), to show beside our own results."""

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
_TEXT_SCORES = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l")
_TRANSLATION = {  # by size, signer-independent: dev, then test
    "mmtlb": {
        500: ((71.8, 70.8, 68.0, 66.1, 72.3), (51.3, 49.9, 48.3, 45.4, 52.6)),
        1000: ((67.0, 63.1, 62.2, 60.6, 68.8), (48.8, 47.0, 45.0, 42.5, 50.2)),
        2000: ((64.3, 61.5, 60.9, 59.2, 65.2), (41.8, 40.9, 38.7, 34.9, 42.9)),
    },
    "gfslt-vlp": {
        500: ((68.0, 66.3, 65.3, 64.8, 69.1), (47.8, 45.8, 44.6, 43.4, 49.5)),
        1000: ((61.0, 59.1, 57.8, 56.6, 62.8), (44.3, 42.0, 40.6, 39.4, 45.1)),
        2000: ((58.7, 56.6, 55.2, 54.0, 60.7), (34.5, 32.4, 31.0, 30.2, 35.8)),
    },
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
    ] + [
        Cell(model, name, split, published=True, text=dict(zip(_TEXT_SCORES, scores, strict=True)))
        for model, by_size in _TRANSLATION.items()
        for split, scores in zip(("dev", "test"), by_size[size], strict=True)
        if protocol.apart == "signers"
    ]
