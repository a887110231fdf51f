"""The folder of `cut --clips`: a file for each kept take, and a table that grows with each recording."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from isharah.core.errors import InputError
from isharah.core.files import atomic, file_name, write_file
from isharah.core.launch import own_cores
from isharah.core.log import track
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Clip, Poses, Sample, Take, Video
from isharah.datasets.keypoints import digest_of
from isharah.formats.keypoint_file import is_keypoint_clip
from isharah.formats.table import NoHeaderError, format_csv, read_table

_COLUMNS = ("id", "sentence", "gloss", "text", "flag")
_DIGEST_DIGITS = 8


class ClipFolder:
    """Made before the work, to fail early."""

    def __init__(
        self, folder: Path, recording: Path, sentences: Mapping[str, Sample], force: bool, inputs: Sequence[Path]
    ) -> None:
        self.table, self.recording, self.sentences = folder / "clips.csv", recording, sentences
        self.is_keypoints = is_keypoint_clip(recording)
        suffix = ".npy" if self.is_keypoints else ".mp4"
        self.files = {name: folder / file_name(name, suffix) for name in sentences}
        refuse_overwrite(self.table, True, inputs=inputs)
        taken = self._rows().keys() & sentences.keys()
        for file in self.files.values():
            refuse_overwrite(file, force, inputs=inputs)
        if taken and not force:
            raise InputError(f"{self.table} already lists '{min(taken)}'. Replace its row with --force.")

    def write(self, takes: Sequence[Take], signing: Clip) -> None:
        """The rows of other sentences and other recordings stay, with any columns that the user added."""
        by_id = {str(take.sentence): take for take in takes}
        digest = self._write_keypoints(by_id, signing) if self.is_keypoints else self._write_videos(by_id, signing)
        rows, digest = self._rows(), digest[:_DIGEST_DIGITS]  # phones give different recordings one name
        stale = [name for name in self.sentences if rows.get(name, {}).get("recording", "").endswith(f"({digest})")]
        rows = {name: row for name, row in rows.items() if name not in stale}
        for name, take in by_id.items():
            own = self.sentences[name]
            rows[name] = {
                **dict(zip(_COLUMNS, (name, name, " ".join(own.gloss), own.text or "", take.flag), strict=True)),
                "pose" if self.is_keypoints else "video": self.files[name].name,
                "recording": f"{self.recording.name} ({digest})",
            }
        header = list(dict.fromkeys([*_COLUMNS, *(column for row in rows.values() for column in row)]))
        write_file(self.table, format_csv([header, *([row.get(each) for each in header] for row in rows.values())]))
        for name in set(stale) - by_id.keys():
            self.files[name].unlink(missing_ok=True)

    def _rows(self) -> dict[str, dict[str, str]]:
        if not self.table.exists():
            return {}
        refusal = InputError(f"{self.table} is not from `isharah cut`. Choose another folder for --clips.")
        try:
            table = read_table(self.table)
        except NoHeaderError:
            raise refusal from None
        rows = {row.get("id", ""): row for row in table.rows.values()}
        if not set(_COLUMNS) <= set(table.columns) or len(rows) < len(table.rows):
            raise refusal
        return {name: {column: row.get(column, "") for column in table.columns} for name, row in rows.items()}

    def _write_keypoints(self, takes: Mapping[str, Take], signing: Clip) -> str:
        """Returns the recording's digest, as `_write_videos` does."""
        assert isinstance(signing, Poses) and signing.fps
        for name, take in takes.items():
            with atomic(self.files[name]) as draft:
                np.save(draft, signing.keypoints[round(take.start * signing.fps) : round(take.end * signing.fps)])
        return digest_of(signing.keypoints)

    def _write_videos(self, takes: Mapping[str, Take], signing: Clip) -> str:
        from joblib import Parallel, delayed

        from isharah.media.video import probe
        from isharah.media.writer import write_clip

        jobs = (
            delayed(write_clip)(Video(str(self.recording), None, take.start, take.end, signing.fps), self.files[name])
            for name, take in takes.items()
        )
        list(track(Parallel(own_cores(), prefer="threads", return_as="generator")(jobs), len(takes), "Writing clips"))
        return str(probe(Video(str(self.recording))).digest)
