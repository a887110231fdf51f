"""`pose-to-text`: the `pose` recogniser, and a decoder that reads both its glosses and its states."""

from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec
import torch
from torch import Tensor, nn

from isharah.core.layouts import Layout
from isharah.models import pose
from isharah.models.parts.composer import Composer, Width, translate
from isharah.models.recogniser import BLANK, Labels, Preset
from isharah.models.settings import Amount, Count, DataSize, Label, Share, Stage
from isharah.models.translator import Source, Translator
from isharah.models.words import Words


class PoseToTextSettings(pose.PoseSettings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = (*pose.PoseSettings.ARCHITECTURE, "text_width", "text_depth")
    NEEDS: ClassVar[tuple[Label, ...]] = ("text",)

    text_width: Width
    text_depth: Count = 2
    text_dropout: Share = 0.2
    strange: Share = 0.3  # as for gloss-to-text
    beam: Count = 5
    sharpness: Amount = 0.5

    def stages(self) -> list[Stage]:
        return [Stage(judge="chrF")]


def settings_for(size: DataSize) -> PoseToTextSettings:
    width = 64 if size.sentences < 300 else 128 if size.sentences < 3_000 else 192
    return PoseToTextSettings(**msgspec.structs.asdict(pose.settings_for(size)), text_width=width)


class PoseToText(pose.PoseRecogniser, Translator):
    settings: PoseToTextSettings

    def __init__(self, settings: PoseToTextSettings, glosses: Sequence[str], layout: Layout, words: Words) -> None:
        super().__init__(settings, len(glosses) + 1, layout)
        self.glosses, self.language, self.beam = glosses, words, settings.beam
        self.composer = Composer(words, settings.text_width, settings.text_depth, settings.text_dropout, settings.width)

    def hidden_matrices(self) -> list[nn.Parameter]:
        return super().hidden_matrices() + self.composer.hidden_matrices()

    def training_loss(self, clips: Any, lengths: Tensor, labels: Labels) -> Tensor:
        """A spliced clip has no text, so the sentence that it was made from is written from its glosses alone.

        That also keeps the decoder from learning to name whole training sentences by their states.
        """
        output = self(clips, lengths)
        paths = output.log_probs.argmax(2).cpu()
        sources = []
        for sentence, path, states, steps in zip(labels.sentences, paths, output.states, output.steps, strict=True):
            read = tuple(self.glosses[at - 1] for at in torch.unique_consecutive(path[:steps]).tolist() if at != BLANK)
            sources.append(Source(read, states[:steps]) if sentence.is_shown else Source(sentence.glosses))
        return self.loss(output, labels) + self.composer.loss(sources, labels.sentences, self.settings.strange)

    def translate(self, sources: Sequence[Source]) -> list[str]:
        return translate([self.composer], sources, self.beam, self.settings.sharpness)


PRESET = Preset("Keypoints to text. Our own; uses glosses if there are any.", settings_for, PoseToText, Words)
