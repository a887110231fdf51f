"""Telling which form a source has, and handing it to its reader."""

from pathlib import Path

from isharah.core.errors import InputError
from isharah.datasets.dataset import is_dataset
from isharah.datasets.importers import csl_daily, isharah, label_folders, own, phoenix, table, timelines, wlasl
from isharah.datasets.importers.column_advice import column_advice
from isharah.datasets.importers.options import Options
from isharah.datasets.importers.source import Source
from isharah.formats.subtitles import SUBTITLE_SUFFIXES
from isharah.formats.table import NoHeaderError

# Each reads a folder, or returns None if the folder is not its corpus.
_CORPORA = {"Isharah": isharah.read, "PHOENIX": phoenix.read, "CSL-Daily": csl_daily.read}


def read_source(path: Path, options: Options) -> Source:
    if is_dataset(path) or own.is_export(path):
        options.allow(path, "a dataset or an export of one", "--media")
        source = own.read_dataset(path) if is_dataset(path) else own.read_export(path)
        source.media_root = options.media
        return source
    if path.is_dir():
        return _read_folder(path, options)
    if path.suffix.lower() in timelines.SUFFIXES:
        return timelines.read(path, options)
    if path.suffix.lower() == ".json":
        options.allow(path, "WLASL", "--media")
        return wlasl.read(path, options.media)
    return _read_table(path, options)


def _read_folder(folder: Path, options: Options) -> Source:
    annotations = []
    if not options.folders:
        for read in _CORPORA.values():
            if source := read(folder):
                options.allow(folder, "a known corpus", "--media")
                source.media_root = options.media or source.media_root
                return source
        annotations = timelines.files_in(folder)
    # `predict` may have left subtitles among folders of clips, and then the user must choose.
    is_annotated = annotations and (options.media or annotations[0].suffix.lower() not in SUBTITLE_SUFFIXES)
    if not is_annotated and (source := label_folders.read(folder, options)):
        return source
    if annotations:
        return timelines.read(folder, options)
    raise InputError(
        f"{folder} is not laid out like {', '.join(_CORPORA)}, and holds no ELAN or LosslessCut files, subtitles, "
        "or folders of clips that are named by their labels. For other clips, import a table that lists them."
    )


def _read_table(path: Path, options: Options) -> Source:
    """A table of clips by id or, failing that, a segment list."""
    try:
        return table.read(path, options)
    except NoHeaderError as no_ids:
        cause = str(no_ids)
    if "id" not in options.columns and not options.header:
        try:
            return timelines.read(path, options)
        except NoHeaderError:
            cause += " Nor is it a segment list, whose rows start with two times."
        except timelines.SeveralFilesError as error:
            cause = str(error)
    raise InputError(cause + column_advice(path, options))
