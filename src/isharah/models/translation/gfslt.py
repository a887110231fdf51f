"""`gfslt-vlp`, the paper's gloss-free translator: video is first matched with text, and then translated."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.models.base import Labels, Length, Output, PackedFrames, Source, Translator
from isharah.models.parts.temporal import TemporalStack
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Amount, Count, Settings, Share, Stage, VideoTextSettings
from isharah.models.tokenisers.subwords import SubwordTokeniser
from isharah.models.translation.language_model import LanguageModel, load_pruned, padded
from isharah.models.video.encoders import IMAGENET_RESNET, ResNet

_PRETRAINING, _TRANSLATION = "pretraining", "translation"
_EDGE = 8  # copies of a clip's first and last frames
_HEADS = 8
_DENOISE_EVERY, _MOST_MASKED = 5, 0.15  # steps, on average; and the share of a sentence's words
_SHARPNESS = 10  # the target logit of a matching pair, where the others have 0


class GfsltSettings(VideoTextSettings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("image_size", "language_model", "width", "depth")

    width: Annotated[int, msgspec.Meta(ge=8, le=4096, multiple_of=_HEADS)] = 1024
    depth: Count = 3  # layers on each side
    pretraining_share: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 80 / 280
    pretraining_batch: Count = 4  # clips that are told apart from each other
    denoising_rate: Amount = 1e-3  # of the decoder, while pretraining
    dropout: Share = 0.1

    def stages(self) -> list[Stage]:
        changes = {"batch_clips": self.pretraining_batch, "weight_decay": 0}
        return [
            Stage(_PRETRAINING, self.pretraining_share, metric=None, changes=changes),
            Stage(_TRANSLATION, 1 - self.pretraining_share, metric="BLEU-4"),
        ]


SETTINGS = GfsltSettings(
    epochs=280,
    batch_clips=2,
    accumulate=4,
    optimiser="sgd",
    learning_rate=0.01,
    weight_decay=1e-3,
    rescale_time=0,
    least_frames=4,
    most_frames=300,
    zoom=0.2,
    tilt=30,
    beam=4,
    longest=150,
)


class Matching(nn.Module):
    """What only pretraining needs."""

    def __init__(self, pieces: SubwordTokeniser, width: int) -> None:
        super().__init__()
        whole = LanguageModel(pieces, pieces.pruned_config())
        self.reader = whole.model.get_encoder()
        self.summary = nn.Parameter(torch.randn(1, width))
        self.to_text = nn.Linear(width, whole.width, bias=False)
        self.from_text = nn.Identity() if whole.width == width else nn.Linear(whole.width, width)
        self.log_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))


def matching_loss(videos: Tensor, texts: Tensor, same: Tensor, log_scale: Tensor) -> Tensor:
    """`same` [clips, clips] is true where two clips have one sentence. Those are all right answers."""
    logits = log_scale.exp() * F.normalize(videos.float(), dim=1) @ F.normalize(texts.float(), dim=1).T
    wanted = (_SHARPNESS * same.float()).softmax(1)
    return sum(F.kl_div(each.log_softmax(1), wanted, reduction="batchmean") for each in (logits, logits.T)) / 2  # type: ignore[return-value]


class Gfslt(Translator):
    tokeniser: SubwordTokeniser

    def __init__(self, settings: GfsltSettings, dimensions: Dimensions) -> None:
        super().__init__()
        from transformers import MBartConfig

        pieces = dimensions.tokeniser
        self.settings, self.tokeniser, self.beam = settings, pieces, settings.beam
        width, sizes = settings.width, {"layers": settings.depth, "attention_heads": _HEADS}
        self.encoder = ResNet(settings)
        self.encoder.pixel_mean, self.encoder.pixel_deviation = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # ImageNet's
        self.stack = TemporalStack(self.encoder.outputs, width=width)
        affine = nn.Linear(width, width)
        nn.init.xavier_uniform_(affine.weight, gain=2**0.5)
        self.projection = nn.Sequential(affine, nn.BatchNorm1d(width), nn.ReLU())
        config = MBartConfig(d_model=width, vocab_size=len(pieces.rows), pad_token_id=pieces.pad)
        config.update({"activation_function": "relu", "scale_embedding": True, "dropout": settings.dropout})
        config.update({"bos_token_id": None, "eos_token_id": pieces.end, "forced_eos_token_id": None})
        for side in ("encoder", "decoder"):
            config.update({f"{side}_{key}": size for key, size in {**sizes, "ffn_dim": 4 * width}.items()})
        self.text = LanguageModel(pieces, config)
        output = self.text.model.lm_head
        output.weight = nn.Parameter(torch.randn_like(output.weight) * config.init_std)  # untied
        self.matching: Matching | None = None

    def steps(self, frames: Length) -> Length:
        return (frames + 3) // 4 + 1

    def token_weights(self) -> list[Tensor]:
        return self.text.token_weights()

    def load_pretrained(self) -> None:
        self.encoder.start_from(self.settings.pretrained, IMAGENET_RESNET)

    @torch.no_grad()
    def enter(self, stage: str, fresh: bool) -> None:
        was_pretrained, self.matching = self.matching is not None, None
        if stage == _PRETRAINING:
            self.matching = Matching(self.tokeniser, self.settings.width)
        if not fresh or not (self.matching or was_pretrained):
            return
        pretrained = load_pruned(self.settings.language_model, self.tokeniser)[0]
        if self.matching:
            self.matching.reader.load_state_dict(pretrained.get_encoder().state_dict())
            return
        # The decoder starts again from the language model's embeddings, where they fit, and a fresh output layer.
        own, theirs = (dict(each.get_decoder().named_parameters()) for each in (self.text.model, pretrained))
        for name in ("embed_tokens.weight", "embed_positions.weight"):
            if name in theirs and own[name].shape == theirs[name].shape:
                own[name].copy_(theirs[name])
        nn.init.normal_(self.text.model.lm_head.weight, std=self.text.model.config.init_std)

    def trained_by(self, settings: Settings) -> list[tuple[Settings, list[nn.Parameter]]]:
        if not self.matching:
            return super().trained_by(settings)
        decoder = [self.text.model.get_decoder(), self.text.model.lm_head, self.matching.from_text]
        denoising = [weight for part in decoder for weight in part.parameters()]
        apart = set(map(id, [*denoising, *self.projection.parameters()]))
        own = settings.with_changes({"optimiser": "adamw", "learning_rate": self.settings.denoising_rate})
        return [(settings, [weight for weight in self.parameters() if id(weight) not in apart]), (own, denoising)]

    def forward(self, pictures: PackedFrames, lengths: Tensor) -> Output:
        x, steps, _ = self.stack(*self.encoder.encode(pictures, lengths.tolist(), _EDGE))
        states = padded((x.flatten(1) if self.matching else self.projection(x.flatten(1))).split(steps))[0]
        return Output(states.new_zeros(*states.shape[:2], 1, dtype=torch.float32), torch.tensor(steps), states=states)

    def training_loss(self, clips: Any, lengths: Tensor, labels: Labels) -> Tensor:
        output, texts = self(clips, lengths), [sentence.text for sentence in labels.sentences]
        videos = [states[:steps] for states, steps in zip(output.states, output.steps, strict=True)]
        if not self.matching:
            cost, count = self.text.loss(videos, texts)
            return cost / count
        vectors, real = padded([torch.cat([self.matching.summary, video]) for video in videos])
        seen = self.text.model.get_encoder()(inputs_embeds=vectors, attention_mask=real)[0][:, 0]
        read, real = self._read(self.matching, [self.tokeniser.encode(text) for text in texts])
        same = real.new_tensor([[one == other for other in texts] for one in texts])
        last = read[torch.arange(len(texts)), real.sum(1) - 1]
        loss = matching_loss(self.matching.to_text(seen), last, same, self.matching.log_scale)
        return loss + self._denoising_loss(self.matching, texts) if torch.rand(()) * _DENOISE_EVERY < 1 else loss

    def translate(self, sources: Sequence[Source]) -> list[str]:
        videos = [source.states.to(self.text.embedding.weight) for source in sources if source.states is not None]
        return self.text.translate(videos, self.beam, self.settings.longest)

    def _read(self, matching: Matching, sentences: list[list[int]]) -> tuple[Tensor, Tensor]:
        ids, real = self.text.tokens([[*each, self.tokeniser.end, *self.tokeniser.tag] for each in sentences])
        return matching.reader(input_ids=ids, attention_mask=real)[0], real

    def _denoising_loss(self, matching: Matching, texts: list[str]) -> Tensor:
        """The decoder writes whole sentences from ones whose last words are masked."""
        masked = []
        for words, share in zip(map(str.split, texts), (torch.rand(len(texts)) * _MOST_MASKED).tolist(), strict=True):
            count = math.ceil(len(words) * share)
            masked.append(self.tokeniser.encode(" ".join(words[: len(words) - count])) + [self.tokeniser.mask] * count)
        with torch.no_grad():
            read, real = self._read(matching, masked)
        cost, count = self.text.decoder_loss(matching.from_text(read), real, texts)
        return cost / count


PRESET = Preset(
    "Video to text, with no glosses. Contrastive pretraining first.",
    Task("video", writes_glosses=False, writes_text=True),
    lambda _: SETTINGS,
    Gfslt,
    SubwordTokeniser,
    needs=("text",),
)
