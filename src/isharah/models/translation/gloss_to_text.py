"""`gloss-to-text`: glosses to a written sentence, learnt from labels alone."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from isharah.models.base import Labels, Source, Translator
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Amount, Count, DataSize, Proportion, Settings, Stage
from isharah.models.tokenisers.words import WordTokeniser
from isharah.models.translation.pointer_generator import PointerGenerator, Width, translate


class GlossToTextSettings(Settings, frozen=True, kw_only=True):
    """`batch_frames` counts words here."""

    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("width", "depth", "members")
    UNUSED: ClassVar[tuple[str, ...]] = ("frame_step", "speed", "distortion", "occlusion", "cut_out", "splice", "join")

    width: Width
    depth: Count = 2  # layers on each side
    members: Count  # of the ensemble
    dropout: Proportion = 0.3
    # `strange` and `sharpness` are the keys that users and saved runs have.
    strange: Proportion = 0.2  # word dropout: the share of copied glosses that training shows as unknown
    beam: Count = 5
    sharpness: Amount = 0.5  # the inverse temperature of minimum Bayes risk decoding

    def stages(self) -> list[Stage]:
        return [Stage(reads="glosses", metric="chrF")]


def settings_for(size: DataSize) -> GlossToTextSettings:
    return GlossToTextSettings(
        width=128 if size.sentences < 3_000 else 192,
        members=4 if size.sentences < 3_000 else 2,
        epochs=round(min(max(1_500 / math.sqrt(size.sentences), 20), 300)),
        batch_frames=round(min(max(size.sentences / 4, 100), 1_500)),
        optimiser="muon",
        learning_rate=3e-3,
        weight_decay=0.1,
        clip_norm=10,
        schedule="linear",
        precision="fp32",
    )


class GlossToText(Translator):
    def __init__(self, settings: GlossToTextSettings, dimensions: Dimensions) -> None:
        super().__init__()
        tokeniser = dimensions.tokeniser
        self.settings, self.tokeniser, self.beam = settings, tokeniser, settings.beam
        self.ensemble = [
            PointerGenerator(tokeniser, settings.width, settings.depth, settings.dropout)
            for _ in range(settings.members)
        ]
        self.members = nn.ModuleList(self.ensemble)

    def token_weights(self) -> list[Tensor]:
        return [weight for each in self.ensemble for weight in each.token_weights()]

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for each in self.ensemble for weight in each.hidden_matrices()]

    def training_loss(self, clips: Any, lengths: Tensor, labels: Labels) -> Tensor:
        sources = [Source(sentence.glosses) for sentence in labels.sentences]
        return torch.stack(
            [each.loss(sources, labels.sentences, self.settings.strange) for each in self.ensemble]
        ).mean()

    def translate(self, sources: Sequence[Source]) -> list[str]:
        return translate(self.ensemble, sources, self.beam, self.settings.sharpness)


PRESET = Preset(
    "Glosses to text. Our own; copies and inflects rare glosses.",
    Task("glosses", writes_glosses=False, writes_text=True),
    settings_for,
    GlossToText,
    WordTokeniser,
    needs=("gloss", "text"),
)
