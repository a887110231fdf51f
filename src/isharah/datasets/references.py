"""A dataset's split, or a file of labels, as what outputs are scored against."""

from pathlib import Path

from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.datasets.dataset import Dataset, is_dataset, load_dataset
from isharah.datasets.protocols import checked_protocol
from isharah.scoring.reference import Reference, ScoringOptions
from isharah.scoring.transcripts import Transcripts, read_transcripts


def open_reference(
    source: StrPath | Dataset, protocol: str | None, split: str | None, options: ScoringOptions
) -> tuple[Reference, Dataset | None]:
    if isinstance(source, Dataset) or is_dataset(Path(source)):
        dataset = load_dataset(source)
        return split_reference(dataset, protocol, "test" if split is None else split, options), dataset
    if protocol or split:
        raise InputError(f"--protocol and --split choose from a dataset, and {source} is not one.")
    return Reference(Path(source).name, read_transcripts(Path(source), label=options.label), options), None


def split_reference(dataset: Dataset, protocol: str | None, split: str, options: ScoringOptions) -> Reference:
    name = f"{f'the {split} split' if dataset.protocols else 'all'} of {dataset.path.resolve().name}"
    transcripts = Transcripts(name, dataset.split(split, protocol), blank_is_unlabelled=True)
    has_new_signers = checked_protocol(dataset, protocol).apart == "signers"
    return Reference(name, transcripts, options, language=dataset.language, has_new_signers=has_new_signers)
