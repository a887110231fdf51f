"""`cosign`, the two-stream graph network that won the 2025 Isharah challenge."""

from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn

from isharah.core.keypoints import Layout
from isharah.core.layouts import LIPS
from isharah.models.base import Length, Output, Recogniser, as_list, length_mask
from isharah.models.keypoints.hands import EPSILON, shifted, weighted_mean
from isharah.models.parts.head import Head, Scores, classifier_weights
from isharah.models.parts.temporal import WIDTH, TemporalStack, replicate_padding
from isharah.models.parts.time_conv import Lengths, temporal_conv
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Count, Settings

_STAGES = (64, 128, 256)  # widths of the position and motion streams; the fusion stream has twice these
_MASK_FRAMES, _MASK_PROBABILITY = 25, 0.4  # of the complementary masks that make two views of a clip


class CoSignSettings(Settings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("blocks",)

    blocks: Count = 2  # in each of the first two stages; its authors use 1 for unseen sentences
    decode: Literal["context", "local"] = "context"  # and for those they decode from before the BiLSTM


class _Group(NamedTuple):
    """Parts that share weights."""

    points: list[list[int]]  # [parts, joints]
    edges: list[tuple[int, int]]  # between joints
    is_body: bool


class GraphBlock(nn.Module):
    """An ST-GCN block: a graph convolution over joints, then a temporal one.

    Works on [frames, channels, parts, joints].
    """

    def __init__(self, inputs: int, outputs: int, group: _Group) -> None:
        super().__init__()
        joints = len(group.points[0])
        adjacency = torch.eye(joints)
        for a, b in group.edges:
            adjacency[a, b] = adjacency[b, a] = 1
        adjacency /= adjacency.sum(0)
        self.graph = nn.Parameter(torch.stack([adjacency * torch.eye(joints), adjacency * (1 - torch.eye(joints))]))
        self.spatial, self.spatial_norm = temporal_conv(inputs, 2 * outputs), nn.BatchNorm2d(outputs)
        self.temporal, self.temporal_norm = temporal_conv(outputs, outputs, 5), nn.BatchNorm2d(outputs)
        self.shortcut = (
            nn.Identity()
            if inputs == outputs
            else nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs))
        )

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        messages = self.spatial(x, lengths).permute(0, 2, 3, 1).unflatten(-1, (2, -1)).flatten(2, 3)
        mixed = (self.graph.permute(2, 1, 0).flatten(1) @ messages).permute(0, 3, 1, 2)
        y: Tensor = self.temporal_norm(self.temporal(self.spatial_norm(mixed).relu_(), lengths))
        return y.add_(self.shortcut(x)).relu_()


class _Streams(nn.Module):
    """One group's three streams."""

    def __init__(self, group: _Group, blocks: int) -> None:
        super().__init__()

        def stream(*widths: tuple[int, int]) -> nn.ModuleList:
            depths = (blocks, blocks, 1)
            return nn.ModuleList(
                nn.ModuleList(GraphBlock(outputs if at else inputs, outputs, group) for at in range(depth))
                for (inputs, outputs), depth in zip(widths, depths, strict=True)
            )

        widths = list(zip((_STAGES[0], *_STAGES), _STAGES, strict=False))
        self.position, self.motion = stream(*widths), stream(*widths)
        self.fusion = stream(*((2 * width, 2 * width) for width in _STAGES))

    def forward(self, position: Tensor, motion: Tensor, lengths: Lengths) -> list[Tensor]:
        """[frames, parts, channels] for each stream, the fusion first."""

        def run(stage: nn.Module, x: Tensor) -> Tensor:
            for block in stage.children():
                x = block(x, lengths)
            return x

        fused = None
        for stages in zip(self.position, self.motion, self.fusion, strict=True):
            position, motion = run(stages[0], position), run(stages[1], motion)
            fused = run(stages[2], torch.cat([position, motion] if fused is None else [fused, position + motion], 1))
        assert fused is not None
        return [x.mean(3).transpose(1, 2) for x in (fused, position, motion)]


class CoSign(Recogniser):
    def __init__(self, settings: CoSignSettings, dimensions: Dimensions) -> None:
        super().__init__()
        layout, classes = dimensions.keypoints, dimensions.classes
        self.settings, self.groups = settings, _groups(layout)
        self.points = sorted(point for group in self.groups for part in group.points for point in part)
        parts = sum(len(group.points) for group in self.groups)
        self.embed_position, self.embed_motion = nn.Linear(2, _STAGES[0]), nn.Linear(4, _STAGES[0])
        self.streams = nn.ModuleList(_Streams(group, settings.blocks) for group in self.groups)
        self.fuse = nn.Linear(parts * 2 * _STAGES[-1], WIDTH)
        widths = (WIDTH, parts * _STAGES[-1], parts * _STAGES[-1])
        self.heads = nn.ModuleList(Head(TemporalStack(width, kernel=3), classes, "cosine") for width in widths)

    def steps(self, frames: Length) -> Length:
        return (frames + 3) // 4 + 1

    def class_weights(self) -> list[Tensor]:
        return classifier_weights(self)

    def forward(self, keypoints: Tensor, lengths: Tensor) -> Output:
        order, padded = replicate_padding(as_list(lengths, keypoints.shape[1]))
        order = length_mask(lengths, keypoints.shape[1]).flatten().nonzero()[:, 0][order] if len(padded) > 1 else order
        keypoints = keypoints / _rms_scale(keypoints[:, :, self.points])
        pooled = []
        for group, streams in zip(self.groups, self.streams, strict=True):
            position, motion = (each.flatten(0, 1)[order.to(each.device)] for each in _inputs(keypoints, group))
            embedded = self.embed_position(position).relu(), self.embed_motion(motion).relu()
            pooled.append(streams(*(each.permute(0, 3, 1, 2) for each in embedded), padded))
        features = [torch.cat(stream, 1) for stream in zip(*pooled, strict=True)]  # [frames, parts, channels]
        if not self.training:
            scores = self._score(0, features[0], padded)
            return Output(getattr(scores, self.settings.decode), scores.steps, scores.local)

        terms, penalty = [], torch.zeros((), device=keypoints.device)
        for at, stream in enumerate(features):
            views = _two_views(padded, stream.shape[1]).to(stream.device)
            scores = self._score(at, (stream * views[..., None]).flatten(0, 1), padded * 2)
            scores_of_one = scores._replace(steps=scores.steps[: len(padded)])
            for first, second in (scores.context.chunk(2), scores.local.chunk(2)):
                terms += [(0.5, first), (0.5, second)]
                # Twice the mean of the two directions' KL divergences.
                penalty = penalty + scores_of_one.mean_over_steps(
                    ((first.exp() - second.exp()) * (first - second)).sum(-1)
                )
        return Output(terms[0][1], scores_of_one.steps, None, terms, penalty)

    def _score(self, stream: int, features: Tensor, lengths: Lengths) -> Scores:
        features = features.flatten(1) if stream else self.fuse(features.flatten(1)).relu()
        scores: Scores = self.heads[stream](features[..., None, None], lengths)
        return scores


def _groups(layout: Layout) -> list[_Group]:
    """The body, hands, lips and extra parts, as far as the layout has them; or else each of its parts."""
    hands = [layout.indices(hand) for hand in layout.hands]
    alike = len({len(hand) for hand in hands}) == 1
    extra = dict.fromkeys(layout.points[point][0] for point in layout.extra)
    known = [
        [layout.indices("body")],
        *([hands] if alike else [[hand] for hand in hands]),
        [layout.indices("face", None if "face" in extra else LIPS)],
        *([layout.indices(part)] for part in extra if part not in ("body", "face")),
    ]
    groups = []
    for parts in [each for each in known if each[0]] or [[layout.indices(part.name)] for part in layout.parts]:
        joint = {point: at for at, point in enumerate(parts[0])}
        edges = [(joint[a], joint[b]) for a, b in layout.edges if a in joint and b in joint]
        groups.append(_Group(parts, edges, is_body=len(joint) == 1 or parts[0] == layout.indices("body")))
    return groups


def _rms_scale(keypoints: Tensor) -> Tensor:
    """[clips, 1, 1, 1]: the root mean square distance of a clip's points from their mean."""
    found, points = (~keypoints.isnan()).float(), keypoints.nan_to_num()
    return (
        weighted_mean((points - weighted_mean(points, found, (1, 2))).square(), found, (1, 2, 3))
        .sqrt()
        .clamp_min(EPSILON)
    )


def _inputs(keypoints: Tensor, group: _Group) -> tuple[Tensor, Tensor]:
    """Position [clips, frames, parts, joints, 2] and motion [..., 4], 0 where unknown."""
    points = keypoints[:, :, torch.tensor(group.points)]
    origin = points[:, :, :, :1]
    if group.is_body:  # where its first point is first seen
        origin = origin.gather(1, (~origin.isnan()).byte().argmax(1, keepdim=True))
    motion = torch.cat([points - shifted(points, -1), shifted(points, 1) - points], -1)
    return (points - origin).nan_to_num(), motion.nan_to_num()


def _two_views(lengths: Lengths, parts: int) -> Tensor:
    """[2, frames, parts]: whether a view keeps each. A masked span of a part is hidden from exactly one view."""
    draws = torch.cat(
        [
            torch.rand(-(-length // _MASK_FRAMES), parts).repeat_interleave(_MASK_FRAMES, 0)[:length]
            for length in lengths
        ]
    )
    return torch.stack([draws >= _MASK_PROBABILITY / 2, draws < 1 - _MASK_PROBABILITY / 2])


PRESET = Preset(
    "Keypoints. The graph network that won the 2025 challenge.",
    Task("keypoints"),
    lambda _: CoSignSettings(
        optimiser="adamw",
        learning_rate=2e-4,
        weight_decay=1e-4,
        schedule="steps",
        decay=0.1,
        batch_clips=4,
        frame_step=2,
        cut_out=0.25,
    ),
    CoSign,
)
