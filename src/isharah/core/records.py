"""The plain records that pass between packages."""

from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from isharah.core.extents import Extent
from isharah.core.keypoint_checks import check_keypoints, without_placeholders
from isharah.core.keypoints import Keypoints, Layout
from isharah.core.layouts import layout_of
from isharah.core.text import Glosses

SPLITS = ("train", "dev", "test")
USUAL_FPS = 30  # what a rate that is unknown is taken for, where a guess does no harm
LABELS = {"gloss": "glosses", "text": "text"}  # a sample's fields, and what messages call them


class Video(msgspec.Struct, frozen=True, omit_defaults=True):
    """A pointer to a clip on untouched media: a video file, a folder of frames, or such a folder in a zip.

    `start` and `end` are seconds from the first frame. `probe` fills in the rest.
    """

    path: str
    member: str | None = None  # the folder inside the zip
    start: float | None = None  # seconds
    end: float | None = None
    fps: float | None = None  # None when the media doesn't say, as with frames
    frames: int | None = None  # within the span
    width: int | None = None  # pixels, upright
    height: int | None = None
    digest: str | None = None  # of the content and the span, so that a renamed copy is still known
    extent: Extent | None = None

    def __str__(self) -> str:
        return str(Path(self.path, self.member or ""))


class Poses(msgspec.Struct, frozen=True):
    """A clip's keypoints, with what their source says about them. Given a layout, placeholders become NaN."""

    keypoints: Keypoints
    layout: Layout | None = None
    fps: float | None = None
    cut_from: Extent | None = None  # if they are a span of a longer file

    def __post_init__(self) -> None:
        if self.layout is not None:
            msgspec.structs.force_setattr(self, "keypoints", without_placeholders(self.keypoints, self.layout))

    def __len__(self) -> int:
        return len(self.keypoints)

    def __getitem__(self, frames: slice) -> "Poses":
        return Poses(self.keypoints[frames], self.layout, self.fps)

    def as_layout(self, layout: Layout) -> Keypoints:
        """The keypoints in `layout`, picked by name. Points that they lack are missing."""
        named = self.named(layout)
        assert named.layout is not None
        return layout.take_from(named.layout, named.keypoints)

    def named(self, expected: Layout | None = None) -> "Poses":
        """With a layout: their own, else the `expected` one if it has as many points, else a built-in one that has."""
        if self.layout:
            return self
        return Poses(self.keypoints, layout_of(self.keypoints, expected), self.fps, self.cut_from).checked()

    def checked(self) -> "Poses":
        """Refuse wrong axes and wild values. Without a layout, that waits for `named`."""
        if self.layout is not None:
            check_keypoints(self.keypoints, self.layout)
        return self


class Footage(msgspec.Struct, frozen=True):
    """A clip's frames as square JPEGs, which keeps them small and lets a reader decode only those it needs."""

    frames: list[bytes]
    fps: float | None = None

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, frames: slice) -> "Footage":
        return Footage(self.frames[frames], self.fps)


Clip = Poses | Footage


def with_default_fps(clip: Clip, fps: float | None) -> Clip:
    return msgspec.structs.replace(clip, fps=clip.fps or fps)


class Sample(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One clip's labels. No gloss and no text means unlabelled."""

    id: str
    gloss: Glosses = ()
    text: str | None = None
    signer: str | None = None
    sentence: str | None = None
    video: Video | None = None
    attributes: dict[str, str] = {}  # further columns of the source table
    source_id: str | None = None  # the id in the source, where that one isn't unique
    times: tuple[tuple[float, float], ...] = ()  # each gloss's start and end in seconds from the clip's start, if known

    @property
    def original_id(self) -> str:
        """What the source, and so a challenge submission, calls this clip."""
        return self.source_id or self.id


class Span(msgspec.Struct, frozen=True):
    """A labelled segment of a recording, in seconds."""

    start: float
    end: float
    label: str
    tags: dict[str, str] = {}


class Take(msgspec.Struct, frozen=True):
    """One attempt at a sentence in a long recording."""

    start: float  # seconds
    end: float
    sentence: str | None  # its id, or None for movement that is no listed sentence
    flag: str = ""  # why a person should look
    kept: bool = True  # false for a false start, a take that a later one replaces, and other movement


class Cuts(msgspec.Struct, frozen=True):
    takes: list[Take]  # in order of time; a sentence has at most one that is kept
    missing: list[str]  # the sentences that have none


class Doubt(msgspec.Struct, frozen=True):
    """How far a clip's signing is from its label."""

    doubt: float  # from 0 to 1
    recognised: list[str]
    changes: list[tuple[str, str, str]]  # added, dropped, changed or moved; the label's gloss; the signed one
    id: str | None = None


class Sign(msgspec.Struct, frozen=True):
    """A gloss in a clip. Times are seconds from its start, or None where the frame rate is unknown."""

    gloss: str
    start: float | None
    end: float | None
    confidence: float  # the probability that it is right


class Prediction(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a model read in one clip.

    `signs` has each gloss's times and confidence, and `sentences` the parts of a clip that was split at rests.
    """

    glosses: list[str]
    id: str | None = None
    text: str | None = None  # from a translator
    signs: list[Sign] = []  # the glosses again, each with its time and confidence
    sentences: "list[Prediction]" = []  # of a clip that was split where the signer rests
    start: float | None = None  # of such a sentence, or of a translated clip
    end: float | None = None

    def shifted(self, seconds: float) -> "Prediction":
        """With all of its times that much later."""

        def later(span: Any) -> Any:
            if span.start is None:
                return span
            return replace(span, start=round(span.start + seconds, 3), end=round(span.end + seconds, 3))

        sentences = [each.shifted(seconds) for each in self.sentences]
        return replace(cast(Prediction, later(self)), signs=list(map(later, self.signs)), sentences=sentences)


class Sentence(NamedTuple):
    """What a translator learns from."""

    glosses: Glosses
    text: str
    is_shown: bool = True  # false if splicing made its clip say something else
