"""`pose`, the default recogniser: small, quick to train, and the same for left- and right-handed signers."""

import math
from typing import Annotated, ClassVar, Self

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.ctc.labels import BLANK
from isharah.models.base import Labels, Length, Output, Recogniser, length_mask
from isharah.models.keypoints.features import FeatureStreams, PoseFeatures
from isharah.models.keypoints.hands import weighted_mean
from isharah.models.keypoints.sign_classifier import SignClassifier
from isharah.models.parts.transformer import dropout
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Amount, Count, DataSize, Proportion, Settings

_STEPS_PER_GLOSS = 6.5  # enough for a signer twice as fast, and no more, since steps are what costs time
_STEPS_PER_LONE_SIGN = 9  # whose clip also shows the hands rising and dropping
_FEWEST_STEPS_PER_GLOSS = 4.5
_KERNEL = 5
# Attention heads, by the slope of their ALiBi distance bias and the direction that they attend in. There
# are no absolute positions, so the network can't learn a sentence by where its signs fall.
_HEADS = ((0.05, -1), (0.05, 1), (0.2, 0), (0.02, 0))
_FOR_A_DICTIONARY = {"join": 0.5, "cosine_scale": 16, "sign_loss": 2, "label_smoothing": 0.2}


class PoseSettings(Settings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("width", "hand_width", "depth", "attention", "cosine_scale")

    width: Annotated[int, msgspec.Meta(ge=8, le=4096, multiple_of=4)]
    hand_width: Count
    depth: Count  # convolution blocks that see nearby signs alone
    attention: Annotated[int, msgspec.Meta(ge=0)]  # further blocks that first attend to the whole clip
    merge: Count  # frames stacked into an output step
    dropout: Proportion = 0.1
    mirror: Proportion = 0.05  # the share of training clips that are flipped horizontally
    cosine_scale: Amount = 0.0  # of a `SignClassifier`; with 0 the classifier is linear
    sign_loss: Amount = 0.0  # the weight of classifying each joined sign by its mean state
    label_smoothing: Proportion = 0.0  # in that loss

    def for_fine_tuning(self, start: Self, size: DataSize, fps_ratio: float, adds_glosses: bool) -> Self:
        """A step lasts as long as it did, if the signs leave room.

        New glosses need most of the learning rate. For a few clips of known ones, it would wipe out the others.
        """
        rate = max(0.8 if adds_glosses else 0.1, min(math.sqrt(size.glosses) / 200, 1))
        stride = min(start.frame_step * start.merge * fps_ratio, size.frames / size.glosses / _FEWEST_STEPS_PER_GLOSS)
        frame_step = max(1, round(stride / start.merge))
        changes = {
            "epochs": min(self.epochs, 80),
            "frame_step": frame_step,
            "merge": max(1, round(stride / frame_step)),
            "batch_frames": max(1, round(self.batch_frames * self.frame_step / frame_step)),
            "learning_rate": round(self.learning_rate * rate, 6),
        }
        return super().for_fine_tuning(start, size, fps_ratio, adds_glosses).with_changes(changes)


def settings_for(size: DataSize) -> PoseSettings:
    width, hand_width, depth = (
        (128, 96, 4) if size.glosses < 15_000 else (192, 128, 5) if size.glosses < 60_000 else (256, 128, 5)
    )
    is_dictionary = 2 * size.lone_signs > size.glosses
    stride = size.frames / size.glosses / (_STEPS_PER_LONE_SIGN if is_dictionary else _STEPS_PER_GLOSS)
    frame_step = max(1, round(stride / 3))
    batch_clips = min(max(math.sqrt(size.clips) * 0.8, 16 if is_dictionary else 8), 48)
    settings = PoseSettings(
        width=width,
        hand_width=hand_width,
        depth=depth,
        attention=1 if width < 256 else 2,
        merge=max(1, round(stride / frame_step)),
        frame_step=frame_step,
        epochs=round(min(max(3500 / math.sqrt(size.clips), 30), 200)),
        batch_frames=round(batch_clips * size.frames / size.clips / frame_step * 1.15),
        optimiser="muon",
        learning_rate=5e-3,
        weight_decay=0.05,
        clip_norm=5,
        schedule="linear",
        precision="fp32",  # 16 bits make so small a network slower on a GPU
        speed=0.75,
        distortion=1,
        occlusion=0.5,
        splice=0.8 if size.lone_signs < size.clips else 0,
    )
    return settings.with_changes(_FOR_A_DICTIONARY) if is_dictionary else settings


class Convolution(nn.Module):
    """A gated depthwise convolution over time."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        # Two-dimensional, so that [clips, steps, width] is its fast channels-last order without a copy.
        self.mix = nn.Conv2d(
            width, width, (1, _KERNEL), padding=(0, _KERNEL // 2 * dilation), dilation=(1, dilation), groups=width
        )
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor, padding_mask: Tensor) -> Tensor:
        gated = F.glu(self.expand(self.norm(x))) * padding_mask
        mixed = self.mix(gated[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        out: Tensor = self.project(F.silu(mixed))
        return out


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.expand(self.norm(x)).unflatten(-1, (3, len(_HEADS), -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
        out: Tensor = self.project(attended.transpose(1, 2).flatten(2))
        return out


class PoseRecogniser(Recogniser):
    changes_layout = has_frame_features = True

    def __init__(self, settings: PoseSettings, dimensions: Dimensions) -> None:
        super().__init__()
        self.settings, layout, classes = settings, dimensions.keypoints, dimensions.classes
        self.features = PoseFeatures(layout)
        self.points = self.features.points
        example = self.features(torch.zeros(1, 2, len(layout), 2))
        hands, hand_inputs = example.hands.flat().shape[2:]
        width, hand_width = settings.width, settings.hand_width
        self.handedness = nn.Sequential(nn.Linear(hands * hand_inputs, 32), nn.SiLU(), nn.Linear(32, 1, bias=False))
        self.hand = nn.Sequential(
            nn.Linear(hand_inputs, hand_width), nn.SiLU(), nn.Linear(hand_width, hand_width), nn.SiLU()
        )
        self.merge = nn.Linear(settings.merge * hands * hand_width, width)
        self.body = None
        if example.body is not None:
            body_inputs = example.body.flat().flatten(2).shape[-1]
            self.body = nn.Sequential(nn.Linear(body_inputs, width // 2), nn.SiLU(), nn.Linear(width // 2, width))
        self.local = nn.ModuleList(Convolution(width, 1 + at % 2) for at in range(settings.depth))
        self.context = nn.ModuleList(Attention(width) for _ in range(settings.attention))
        self.after = nn.ModuleList(Convolution(width, 1) for _ in range(settings.attention))
        self.pace = torch.zeros(())
        self.norm = nn.LayerNorm(width)
        self.classifier: nn.Linear
        if settings.cosine_scale:
            self.classifier = SignClassifier(width, classes, settings.cosine_scale)
        else:
            self.classifier = nn.Linear(width, classes)
            with torch.no_grad():  # start at the blank's prior, so that no layer is spent on learning it
                self.classifier.bias[BLANK] = math.log(2 * classes)

    def steps(self, frames: Length) -> Length:
        return (frames + self.settings.merge - 1) // self.settings.merge

    def class_weights(self) -> list[Tensor]:
        return list(self.classifier.parameters())

    def weights_from(self, start: Self) -> dict[str, Tensor]:
        """Points that `start` didn't read begin with no effect. Its steps may have had more or fewer frames."""
        weights, before, now = start.state_dict(), start.settings.merge, self.settings.merge
        by_frame = weights["merge.weight"].unflatten(1, (before, -1))
        nearest = ((torch.arange(before) + 0.5) * now / before).long()
        merged = by_frame.new_zeros(len(by_frame), now, by_frame.shape[2]).index_add(1, nearest, by_frame)
        weights["merge.weight"] = merged.flatten(1)
        if self.body is None:
            return {name: weight for name, weight in weights.items() if not name.startswith("body.")}
        if start.body is None:
            fresh = self.body.state_dict(prefix="body.")
            return weights | fresh | {name: torch.zeros_like(fresh[name]) for name in ("body.2.weight", "body.2.bias")}
        known = start.features.body_items
        by_item = F.pad(weights["body.0.weight"].unflatten(1, (len(known), -1)), (0, 0, 0, 1))  # and one of zeros
        items = [known.index(item) if item in known else -1 for item in self.features.body_items]
        return weights | {"body.0.weight": by_item[:, items].flatten(1)}

    def hidden_matrices(self) -> list[nn.Parameter]:
        hidden = [
            *self.hand[2].parameters(),
            *self.merge.parameters(),
            *self.local.parameters(),
            *self.context.parameters(),
            *self.after.parameters(),
        ]
        return [weight for weight in hidden if weight.ndim == 2]

    def forward(self, keypoints: Tensor, lengths: Tensor) -> Output:
        merge = self.settings.merge
        padding = self.steps(keypoints.shape[1]) * merge - keypoints.shape[1]
        features = self.features(F.pad(keypoints, (0, 0, 0, 0, 0, padding), value=math.nan))
        steps = self.steps(lengths)
        padding_mask = length_mask(steps, self.steps(keypoints.shape[1]))[..., None].to(keypoints)

        handedness = self._handedness_logit(features, padding_mask)
        flip = handedness < 0
        if self.training:
            flip = flip ^ (torch.rand_like(handedness) < self.settings.mirror)
        hands = self.hand(features.hands.mirrored(features.hand_flip_index, flip).flat())
        x = self.merge(hands.reshape(hands.shape[0], padding_mask.shape[1], -1)).float()
        if self.body is not None:
            x = x + self.body(
                features.body.subsampled(merge).mirrored(features.body_flip_index, flip).flat().flatten(2)
            )

        frame_features = x
        for block in self.local:
            x = x + self._dropout(block(x, padding_mask))
        local, bias = self._classify(x, padding_mask), _attention_bias(padding_mask)
        for attention, convolution in zip(self.context, self.after, strict=True):
            x = x + self._dropout(attention(x, bias))
            x = x + self._dropout(convolution(x, padding_mask))
        log_probs, penalty = self._classify(x, padding_mask), F.softplus(-handedness).mean()
        return Output(log_probs, steps, local, [(1, log_probs), (1, local)], penalty, self.norm(x), frame_features)

    def loss(self, output: Output, labels: Labels) -> Tensor:
        """CTC, and a cross-entropy for each sign whose frames are known, which teaches all of its steps."""
        loss, settings = super().loss(output, labels), self.settings
        if not settings.sign_loss or labels.spans is None or output.states is None:
            return loss
        clips, classes, first, end = labels.spans.to(loss.device).T
        starts = torch.arange(output.states.shape[1], device=loss.device) * settings.merge
        frames = torch.minimum(starts + settings.merge, end[:, None]) - torch.maximum(starts, first[:, None])
        states = weighted_mean(output.states[clips], frames.clamp_min(0)[..., None].float(), (1,))[:, 0]
        smoothing = settings.label_smoothing
        total = F.cross_entropy(self.gloss_logits(states), classes - 1, reduction="sum", label_smoothing=smoothing)
        return loss + settings.sign_loss * total / len(labels.lengths)

    def gloss_logits(self, states: Tensor) -> Tensor:
        """[..., glosses], without the blank."""
        if isinstance(self.classifier, SignClassifier):
            return self.classifier.logits(states)
        logits: Tensor = self.classifier(states)[..., 1:].float()
        return logits

    def _classify(self, x: Tensor, padding_mask: Tensor) -> Tensor:
        if isinstance(self.classifier, SignClassifier):
            return self.classifier.log_probs(self.norm(x), padding_mask)
        log_probs: Tensor = self.classifier(self.norm(x)).float().log_softmax(-1)
        return log_probs

    def _dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.settings.dropout * self.training)

    def _handedness_logit(self, features: FeatureStreams, padding_mask: Tensor) -> Tensor:
        """[clips]: the log-odds that a clip has the handedness of most training clips.

        A horizontal flip negates it exactly, so a left-handed signer reaches the network as a right-handed one.
        It needs no labels: the training clips as they come are the positives.
        """
        hands = features.hands.subsampled(self.settings.merge)
        mirrored = hands.mirrored(features.hand_flip_index, torch.ones_like(padding_mask[:, 0, 0], dtype=torch.bool))
        evidence = self.handedness(hands.flat().flatten(2)) - self.handedness(mirrored.flat().flatten(2))
        return weighted_mean(evidence.float(), padding_mask, (1,))[:, 0, 0]


def _attention_bias(padding_mask: Tensor) -> Tensor:
    """[clips, heads, steps, steps]."""
    position = torch.arange(padding_mask.shape[1], device=padding_mask.device)
    offset = (position[None] - position[:, None]).float()
    heads = torch.stack([-slope * offset.abs() - 1e4 * (offset * side < 0) for slope, side in _HEADS])
    return heads + (padding_mask[:, None, None, :, 0] - 1) * 1e4


PRESET = Preset("Keypoints. Our own, sized by the data. The default.", Task("keypoints"), settings_for, PoseRecogniser)
