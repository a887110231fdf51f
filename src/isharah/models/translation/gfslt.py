"""`gfslt-vlp`, the paper's gloss-free translator: contrastive video-text pretraining, and then translation."""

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
from isharah.models.settings import Amount, Count, Proportion, Settings, Stage, VideoTextSettings
from isharah.models.tokenisers.subwords import SubwordTokeniser
from isharah.models.translation.language_model import LanguageModel, load_pruned, padded
from isharah.models.video.encoders import IMAGENET_RESNET, ResNet

_PRETRAINING, _TRANSLATION = "pretraining", "translation"
_REPLICATED_FRAMES = 8  # copies of a clip's first and last frames
_HEADS = 8
_DENOISE_EVERY, _MAX_MASK_RATE = 5, 0.15  # steps, on average; and the share of a sentence's words
_POSITIVE_LOGIT = 10  # the target logit of a positive pair, where negatives have 0


class GfsltSettings(VideoTextSettings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("image_size", "language_model", "width", "depth")

    width: Annotated[int, msgspec.Meta(ge=8, le=4096, multiple_of=_HEADS)] = 1024
    depth: Count = 3  # layers on each side
    pretraining_share: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 80 / 280
    pretraining_batch: Count = 4  # clips to a contrastive batch
    denoising_rate: Amount = 1e-3  # of the decoder, while pretraining
    dropout: Proportion = 0.1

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


class ContrastiveHead(nn.Module):
    """What only pretraining needs. In saved weights it is `matching`, with the text encoder `reader`."""

    def __init__(self, tokeniser: SubwordTokeniser, width: int) -> None:
        super().__init__()
        language_model = LanguageModel(tokeniser, tokeniser.pruned_config())
        self.reader = language_model.model.get_encoder()
        self.summary = nn.Parameter(torch.randn(1, width))  # the video's [CLS] token
        self.to_text = nn.Linear(width, language_model.width, bias=False)
        self.from_text = nn.Identity() if language_model.width == width else nn.Linear(language_model.width, width)
        self.log_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))


def contrastive_loss(videos: Tensor, texts: Tensor, positives: Tensor, log_scale: Tensor) -> Tensor:
    """CLIP's loss with soft targets. `positives` [clips, clips] is true where two clips have the same sentence."""
    logits = log_scale.exp() * F.normalize(videos.float(), dim=1) @ F.normalize(texts.float(), dim=1).T
    targets = (_POSITIVE_LOGIT * positives.float()).softmax(1)
    return sum(F.kl_div(each.log_softmax(1), targets, reduction="batchmean") for each in (logits, logits.T)) / 2  # type: ignore[return-value]


class Gfslt(Translator):
    tokeniser: SubwordTokeniser

    def __init__(self, settings: GfsltSettings, dimensions: Dimensions) -> None:
        super().__init__()
        from transformers import MBartConfig

        tokeniser = dimensions.tokeniser
        self.settings, self.tokeniser, self.beam = settings, tokeniser, settings.beam
        width, sizes = settings.width, {"layers": settings.depth, "attention_heads": _HEADS}
        self.encoder = ResNet(settings)
        self.encoder.pixel_mean, self.encoder.pixel_std = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # ImageNet's
        self.stack = TemporalStack(self.encoder.outputs, width=width)
        affine = nn.Linear(width, width)
        nn.init.xavier_uniform_(affine.weight, gain=2**0.5)
        self.projection = nn.Sequential(affine, nn.BatchNorm1d(width), nn.ReLU())
        config = MBartConfig(d_model=width, vocab_size=len(tokeniser.rows), pad_token_id=tokeniser.pad)
        config.update({"activation_function": "relu", "scale_embedding": True, "dropout": settings.dropout})
        config.update({"bos_token_id": None, "eos_token_id": tokeniser.end, "forced_eos_token_id": None})
        for side in ("encoder", "decoder"):
            config.update({f"{side}_{key}": size for key, size in {**sizes, "ffn_dim": 4 * width}.items()})
        self.text = LanguageModel(tokeniser, config)
        output = self.text.model.lm_head
        output.weight = nn.Parameter(torch.randn_like(output.weight) * config.init_std)  # untied
        self.matching: ContrastiveHead | None = None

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
            self.matching = ContrastiveHead(self.tokeniser, self.settings.width)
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
        excluded = set(map(id, [*denoising, *self.projection.parameters()]))
        own = settings.with_changes({"optimiser": "adamw", "learning_rate": self.settings.denoising_rate})
        return [(settings, [weight for weight in self.parameters() if id(weight) not in excluded]), (own, denoising)]

    def forward(self, video: PackedFrames, lengths: Tensor) -> Output:
        x, steps, _ = self.stack(*self.encoder.encode(video, lengths.tolist(), _REPLICATED_FRAMES))
        states = padded((x.flatten(1) if self.matching else self.projection(x.flatten(1))).split(steps))[0]
        return Output(states.new_zeros(*states.shape[:2], 1, dtype=torch.float32), torch.tensor(steps), states=states)

    def training_loss(self, clips: Any, lengths: Tensor, labels: Labels) -> Tensor:
        output, texts = self(clips, lengths), [sentence.text for sentence in labels.sentences]
        videos = [states[:steps] for states, steps in zip(output.states, output.steps, strict=True)]
        if not self.matching:
            total, count = self.text.loss(videos, texts)
            return total / count
        embedded, padding_mask = padded([torch.cat([self.matching.summary, video]) for video in videos])
        video_embeddings = self.text.model.get_encoder()(inputs_embeds=embedded, attention_mask=padding_mask)[0][:, 0]
        encoded, padding_mask = self._encode_text(self.matching, [self.tokeniser.encode(text) for text in texts])
        positives = padding_mask.new_tensor([[one == other for other in texts] for one in texts])
        text_embeddings = encoded[torch.arange(len(texts)), padding_mask.sum(1) - 1]
        loss = contrastive_loss(
            self.matching.to_text(video_embeddings), text_embeddings, positives, self.matching.log_scale
        )
        return loss + self._denoising_loss(self.matching, texts) if torch.rand(()) * _DENOISE_EVERY < 1 else loss

    def translate(self, sources: Sequence[Source]) -> list[str]:
        videos = [source.states.to(self.text.embedding.weight) for source in sources if source.states is not None]
        return self.text.translate(videos, self.beam, self.settings.longest)

    def _encode_text(self, matching: ContrastiveHead, sentences: list[list[int]]) -> tuple[Tensor, Tensor]:
        ids, padding_mask = self.text.padded_ids(
            [[*each, self.tokeniser.end, *self.tokeniser.tag] for each in sentences]
        )
        return matching.reader(input_ids=ids, attention_mask=padding_mask)[0], padding_mask

    def _denoising_loss(self, matching: ContrastiveHead, texts: list[str]) -> Tensor:
        """The decoder writes whole sentences from ones whose last words are masked."""
        masked = []
        for words, rate in zip(map(str.split, texts), (torch.rand(len(texts)) * _MAX_MASK_RATE).tolist(), strict=True):
            count = math.ceil(len(words) * rate)
            masked.append(self.tokeniser.encode(" ".join(words[: len(words) - count])) + [self.tokeniser.mask] * count)
        with torch.no_grad():
            encoded, padding_mask = self._encode_text(matching, masked)
        total, count = self.text.decoder_loss(matching.from_text(encoded), padding_mask, texts)
        return total / count


PRESET = Preset(
    "Video to text, with no glosses. Contrastive pretraining first.",
    Task("video", writes_glosses=False, writes_text=True),
    lambda _: SETTINGS,
    Gfslt,
    SubwordTokeniser,
    needs=("text",),
)
