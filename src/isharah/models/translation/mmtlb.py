"""`mmtlb`, the paper's gloss-based translator: sign to gloss, gloss to text, and then both through a mapper."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.core.errors import InputError
from isharah.ctc.labels import classes_of
from isharah.models.base import Labels, Length, Output, PackedFrames, Source, Translator
from isharah.models.parts.time_conv import Lengths, temporal_conv
from isharah.models.parts.transformer import sinusoids
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Amount, Count, Proportion, Settings, Stage, VideoTextSettings
from isharah.models.tokenisers.subwords import SubwordTokeniser
from isharah.models.translation.language_model import LanguageModel, load_pruned, padded
from isharah.models.video.s3d import KINETICS, S3D

_RECOGNITION, _TEXT, _JOINT = "sign to gloss", "gloss to text", "sign to text"


class MmtlbSettings(VideoTextSettings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("image_size", "language_model", "head_width", "mapper")

    head_width: Annotated[int, msgspec.Meta(ge=2, le=4096, multiple_of=2)] = 512
    mapper: Literal["features", "probabilities"] = "features"
    recognition_share: Proportion = 0.25  # of the training; then comes gloss to text, and the rest is joint
    text_share: Proportion = 0.5
    text_batch: Count = 64  # sentences to an update, in gloss to text
    text_rate: Amount = 1e-5  # of the language model
    text_dropout: Proportion = 0.3

    def stages(self) -> list[Stage]:
        if (rest := 1 - self.recognition_share - self.text_share) < 1e-6:
            raise InputError("recognition_share and text_share must leave a share for the joint stage.")
        return [
            Stage(_RECOGNITION, self.recognition_share),
            Stage(_TEXT, self.text_share, "glosses", "BLEU-4", {"batch_clips": self.text_batch, "accumulate": 1}),
            Stage(_JOINT, rest, "features", "BLEU-4"),
        ]


SETTINGS = MmtlbSettings(
    epochs=160,
    batch_clips=8,
    learning_rate=1e-3,
    weight_decay=1e-3,
    rescale_time=0.5,
    least_frames=4,
    most_frames=400,
    zoom=0.1,
    colour=0.3,
    beam=5,
    longest=100,
)


class VisualHead(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU())
        self.widen, self.back = temporal_conv(width, 4 * width, 3), temporal_conv(4 * width, width, 3)
        self.inner_norm, self.norm = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        """Packed steps, in and out."""
        x = self.narrow(x)
        x = self.dropout(x + sinusoids(torch.cat([torch.arange(each) for each in lengths]).to(x.device), x.shape[1]))
        wide = self.dropout(self.widen(self.inner_norm(x)[..., None, None], lengths).relu())
        out: Tensor = self.norm(x + self.dropout(self.back(wide, lengths).flatten(1)))
        return out


class Mmtlb(Translator):
    tokeniser: SubwordTokeniser

    def __init__(self, settings: MmtlbSettings, dimensions: Dimensions) -> None:
        super().__init__()
        tokeniser = dimensions.tokeniser
        self.settings, self.tokeniser, self.beam, self.stage = settings, tokeniser, settings.beam, _JOINT
        self.classes = classes_of(dimensions.glosses)
        self.encoder, self.head = S3D(settings), VisualHead(S3D.outputs, settings.head_width)
        self.classifier = nn.Linear(settings.head_width, dimensions.classes)
        config = tokeniser.pruned_config()
        rates = {"dropout": settings.text_dropout, "attention_dropout": settings.text_dropout / 3}
        config.update({key: rate for key, rate in rates.items() if hasattr(config, key)})
        self.text = LanguageModel(tokeniser, config)
        width = self.text.width
        # The gloss embedding, under the name that saved weights have.
        self.classifier_vectors = nn.Parameter(torch.zeros(dimensions.classes, width))
        self.mapper = None
        if settings.mapper == "features":
            self.mapper = nn.Sequential(nn.Linear(settings.head_width, width), nn.ReLU(), nn.Linear(width, width))

    def steps(self, frames: Length) -> Length:
        return (frames + 3) // 4

    def class_weights(self) -> list[Tensor]:
        return [*self.classifier.parameters(), self.classifier_vectors]

    def token_weights(self) -> list[Tensor]:
        return self.text.token_weights()

    @torch.no_grad()
    def load_pretrained(self) -> None:
        pretrained, embedding = load_pruned(self.settings.language_model, self.tokeniser)
        self.text.model.load_state_dict(pretrained.state_dict())
        for gloss, at in self.classes.items():
            self.classifier_vectors[at] = embedding[self.tokeniser.unpruned_ids(gloss.lower())].mean(0).nan_to_num()
        self.encoder.start_from(self.settings.pretrained, KINETICS)

    def enter(self, stage: str, fresh: bool) -> None:
        self.stage = stage

    def trained_by(self, settings: Settings) -> list[tuple[Settings, list[nn.Parameter]]]:
        head = [*self.head.parameters(), *self.classifier.parameters()]
        text = list(self.text.parameters())
        text_settings = settings.with_changes({"learning_rate": self.settings.text_rate})
        if self.stage == _RECOGNITION:
            return [(settings, self.encoder.trained() + head)]
        if self.stage == _TEXT:
            return [(text_settings, [weight for weight in text if weight is not self.text.embedding.weight])]
        return [
            (settings, head + (list(self.mapper.parameters()) if self.mapper else [self.classifier_vectors])),
            (text_settings, text),
        ]

    def features(self, video: PackedFrames, lengths: Tensor) -> Tensor:
        """Packed steps [steps, S3D.outputs]."""
        return self.encoder.encode(video, lengths.tolist(), pad=0)[0].flatten(1)

    def forward(self, clips: PackedFrames | Tensor, lengths: Tensor) -> Output:
        """`clips` may be their `features`."""
        steps = self.steps(lengths)
        states = self.head(self.features(clips, lengths) if isinstance(clips, PackedFrames) else clips, steps.tolist())
        states = padded(states.split(steps.tolist()))[0]
        log_probs = self.classifier(states).float().log_softmax(-1)
        mapped = self.mapper(states) if self.mapper else log_probs.exp() @ self.classifier_vectors
        return Output(log_probs, steps, states=mapped)

    def training_loss(self, clips: Any, lengths: Tensor, labels: Labels) -> Tensor:
        texts = [sentence.text for sentence in labels.sentences]
        if self.stage == _TEXT:
            return self._text_loss([Source(sentence.glosses) for sentence in labels.sentences], texts)
        output = self(clips, lengths)
        if self.stage == _RECOGNITION:
            return self.loss(output, labels)
        sources = [Source((), states[:steps]) for states, steps in zip(output.states, output.steps, strict=True)]
        return self.loss(output, labels) + self._text_loss(sources, texts)

    def translate(self, sources: Sequence[Source]) -> list[str]:
        return self.text.translate(self._source_embeddings(sources), self.beam, self.settings.longest)

    def _text_loss(self, sources: Sequence[Source], texts: Sequence[str]) -> Tensor:
        return self.text.loss(self._source_embeddings(sources), texts)[0] / len(texts)

    def _source_embeddings(self, sources: Sequence[Source]) -> list[Tensor]:
        """The mapped steps or else the glosses, then the end-of-sentence token and the language tag."""
        gloss_embedding = self.classifier_vectors
        ending = self.text.embedding.weight[[self.tokeniser.end, *self.tokeniser.tag]]
        rows = [
            F.embedding(
                gloss_embedding.new_tensor([self.classes.get(each, 0) for each in glosses], dtype=torch.long),
                gloss_embedding,
            )
            if states is None
            else states.to(gloss_embedding)
            for glosses, states in sources
        ]
        return [torch.cat([row, ending]) * self.text.embedding_scale for row in rows]


PRESET = Preset(
    "Video to text, by way of glosses. S3D and mBART.",
    Task("video", writes_text=True),
    lambda _: SETTINGS,
    Mmtlb,
    SubwordTokeniser,
    needs=("gloss", "text"),
)
