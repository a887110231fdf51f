"""Continuous sign language recognition. Each name here loads its code on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

from isharah.core.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from isharah.core.errors import InputError as InputError
    from isharah.core.records import Prediction as Prediction
    from isharah.datasets.audit import audit as audit
    from isharah.datasets.dataset import Dataset as Dataset
    from isharah.datasets.dataset import load_dataset as load_dataset
    from isharah.datasets.importers import import_dataset as import_dataset
    from isharah.inference.model import Model as Model
    from isharah.inference.model import load_model as load_model
    from isharah.scoring.recognition import Score as Score
    from isharah.scoring.translation import TextScore as TextScore
    from isharah.workflows.adapt import adapt as adapt
    from isharah.workflows.align import align as align
    from isharah.workflows.benchmark import benchmark as benchmark
    from isharah.workflows.check import check as check
    from isharah.workflows.compare import compare as compare
    from isharah.workflows.cut import cut as cut
    from isharah.workflows.evaluate import evaluate as evaluate
    from isharah.workflows.export import export as export
    from isharah.workflows.extract import extract as extract
    from isharah.workflows.predict import predict as predict
    from isharah.workflows.score import score as score
    from isharah.workflows.split import split as split
    from isharah.workflows.stats import stats as stats
    from isharah.workflows.train import train as train
else:
    _HOMES = {
        "InputError": "core.errors",
        "Prediction": "core.records",
        "audit": "datasets.audit",
        "Dataset": "datasets.dataset",
        "load_dataset": "datasets.dataset",
        "import_dataset": "datasets.importers",
        "export": "workflows.export",
        "Model": "inference.model",
        "load_model": "inference.model",
        "Score": "scoring.recognition",
        "TextScore": "scoring.translation",
        "adapt": "workflows.adapt",
        "align": "workflows.align",
        "benchmark": "workflows.benchmark",
        "check": "workflows.check",
        "cut": "workflows.cut",
        "extract": "workflows.extract",
        "evaluate": "workflows.evaluate",
        "predict": "workflows.predict",
        "compare": "workflows.compare",
        "score": "workflows.score",
        "split": "workflows.split",
        "stats": "workflows.stats",
        "train": "workflows.train",
    }
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'isharah' has no attribute '{name}'")
        return getattr(import_module(f"isharah.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
