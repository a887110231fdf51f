"""Describing a dataset."""

from pathlib import Path

from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.datasets.dataset import Dataset, load_dataset
from isharah.datasets.statistics import SplitStatistics, describe_splits
from isharah.reports.worst_clips import check_report_options


def stats(
    dataset: StrPath | Dataset,
    *,
    protocol: str | None = None,
    html: StrPath | None = None,
    force: bool = False,
) -> dict[str, SplitStatistics]:
    """Statistics for each split. With several protocols and none named, the one split is `all`."""
    check_report_options(html, False, force, inputs=[dataset])
    dataset = load_dataset(dataset)
    title = dataset.path.resolve().name
    if protocol is None and len(dataset.protocols) > 1:
        log.info(f"Describing all the clips together. For splits, add --protocol: {', '.join(dataset.protocols)}.")
        splits = {"all": list(dataset.samples.values())}
    else:
        splits = {split: dataset.pick(ids) for split, ids in dataset.protocol(protocol).splits.items()}
        title += f", protocol {name}" if (name := dataset.protocol_name(protocol)) else ""
    described = describe_splits(dataset, splits)
    if html:
        from isharah.reports.statistics import write_statistics

        write_statistics(Path(html), title, described, splits, dataset)
    return described
