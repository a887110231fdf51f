"""`pose-to-text`: the `pose` recogniser, and a decoder that reads both its glosses and its hidden states."""

from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec
import torch
from torch import Tensor, nn

from isharah.ctc.labels import BLANK
from isharah.models.base import Labels, Source, Translator
from isharah.models.keypoints import pose
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Amount, Count, DataSize, Proportion, Stage
from isharah.models.tokenisers.words import WordTokeniser
from isharah.models.translation.pointer_generator import PointerGenerator, Width, translate


class PoseToTextSettings(pose.PoseSettings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = (*pose.PoseSettings.ARCHITECTURE, "text_width", "text_depth")

    text_width: Width
    text_depth: Count = 2
    text_dropout: Proportion = 0.2
    strange: Proportion = 0.3  # as for gloss-to-text
    beam: Count = 5
    sharpness: Amount = 0.5

    def stages(self) -> list[Stage]:
        return [Stage(metric="chrF")]


def settings_for(size: DataSize) -> PoseToTextSettings:
    width = 64 if size.sentences < 300 else 128 if size.sentences < 3_000 else 192
    recogniser = pose.settings_for(size._replace(lone_signs=0))  # signs that are joined would have no text
    return PoseToTextSettings(**msgspec.structs.asdict(recogniser), text_width=width)


class PoseToText(pose.PoseRecogniser, Translator):
    settings: PoseToTextSettings

    def __init__(self, settings: PoseToTextSettings, dimensions: Dimensions) -> None:
        super().__init__(settings, dimensions)
        tokeniser = dimensions.tokeniser
        self.glosses, self.tokeniser, self.beam = dimensions.glosses, tokeniser, settings.beam
        # The text decoder, under the name that saved weights have.
        self.composer = PointerGenerator(
            tokeniser, settings.text_width, settings.text_depth, settings.text_dropout, settings.width
        )

    def token_weights(self) -> list[Tensor]:
        return self.composer.token_weights()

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
            recognised = tuple(
                self.glosses[at - 1] for at in torch.unique_consecutive(path[:steps]).tolist() if at != BLANK
            )
            sources.append(Source(recognised, states[:steps]) if sentence.is_shown else Source(sentence.glosses))
        return self.loss(output, labels) + self.composer.loss(sources, labels.sentences, self.settings.strange)

    def translate(self, sources: Sequence[Source]) -> list[str]:
        return translate([self.composer], sources, self.beam, self.settings.sharpness)


PRESET = Preset(
    "Keypoints to text. Our own; uses glosses if there are any.",
    Task("keypoints", writes_text=True),
    settings_for,
    PoseToText,
    WordTokeniser,
    needs=("text",),
)
