"""The seven video recognisers as their formulas read, and as their releases run them.

Clips are padded [clips, channels, frames, height, width] and channels come first. Padding is encoded
where the releases encode it, and correlation maps are whole. The weights are those of one of our
networks, so this is both the peer in `video_speed.py` and the oracle in the tests.
"""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from isharah.models.parts.temporal import LiftPool
from isharah.models.video.encoders import Swin
from isharah.models.video.slowfast import SlowFast


def norm(layer, x):
    return F.batch_norm(x, layer.running_mean, layer.running_var, layer.weight, layer.bias, layer.training)


def conv3(layer, x):
    if isinstance(layer, nn.Conv2d):
        return F.conv3d(x, layer.weight[:, :, None], layer.bias, (1, *layer.stride), (0, *layer.padding))
    return F.conv3d(x, layer.weight, layer.bias, layer.stride, layer.padding, layer.dilation, layer.groups)


def conv1(layer, x):
    return F.conv1d(x, layer.weight[..., 0, 0], layer.bias, 1, layer.padding[0], layer.dilation[0], layer.groups)


def pool3(x):
    return F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))


def gate(module, x, conv=conv3):
    narrow = conv(module.narrow, x)
    mixed = sum(module.mix[at] * conv(scale, narrow) for at, scale in enumerate(module.scales))
    return torch.sigmoid(conv(module.widen, mixed)) - 0.5


def emphasis(module, x):
    by_frame = gate(module.temporal, x.mean((3, 4)), conv1)[..., None, None]
    return x + module.spatial_gain * x * gate(module.spatial, x) + module.temporal_gain * x * by_frame


def correlation(module, x):
    keys = conv3(module.project, x)
    before, after = torch.cat([keys[:, :, :1], keys[:, :, :-1]], 2), torch.cat([keys[:, :, 1:], keys[:, :, -1:]], 2)
    gathered = sum(
        weight * torch.einsum("bctsd,bthwsd->bcthw", side, torch.einsum("bcthw,bctsd->bthwsd", x, side).sigmoid() - 0.5)
        for weight, side in zip(module.sides, (before, after), strict=True)
    )
    return x + module.gain * gathered * gate(module.gate, x)


def gated_resnet(encoder, x):
    net = encoder.backbone
    x = pool3(norm(net.bn1, conv3(net.conv1, x)).relu_())
    for at, block in enumerate([*net.layer1, *net.layer2, *net.layer3, *net.layer4]):
        y = norm(block.bn1, conv3(block.conv1, x)).relu_()
        y = norm(block.bn2, conv3(block.conv2, emphasis(encoder.emphases[at], y) if encoder.emphases else y))
        x = (y + (norm(block.downsample[1], conv3(block.downsample[0], x)) if block.downsample else x)).relu_()
        x = correlation(encoder.correlations[str(at)], x) if str(at) in encoder.correlations else x
    return x.mean((3, 4))


def unit(module, x):
    return norm(module.norm, conv3(module.conv, x))


def slowfast_stage(blocks, x):
    for block in blocks:
        if hasattr(block, "a"):
            y = unit(block.c, unit(block.b, unit(block.a, x).relu_()).relu_())
            x = (y + (unit(block.shortcut, x) if block.shortcut else x)).relu_()
        else:
            x = pool3(unit(block, x).relu_())
    return x


def slowfast(encoder, x):
    slow, fast = x[:, :, ::4], x
    for stage in range(5):
        slow, fast = slowfast_stage(encoder.paths[0][stage], slow), slowfast_stage(encoder.paths[1][stage], fast)
        for fusion in encoder.fusions[stage : stage + 1]:
            to_slow, to_fast = unit(fusion.to_slow, fast).relu_(), unit(fusion.to_fast, slow).relu_()
            slow, fast = slow + fusion.slow_gain * to_slow, fast + fusion.fast_gain * to_fast.repeat_interleave(4, 2)
    both = torch.cat([slow.mean((3, 4)).repeat_interleave(4, 2), fast.mean((3, 4))], 1)
    return F.dropout(both, 0.5, encoder.training)


def multi_scale(module, x):
    branches = norm(module.narrow_norm, conv1(module.narrow, x)).chunk(6, 1)
    dilated = torch.cat([conv1(module.dilated[at], branches[at].relu()) for at in range(4)], 1)
    return torch.cat([norm(module.dilated_norm, dilated), F.max_pool1d(branches[4].relu(), 3, 1, 1), branches[5]], 1)


def lift(module, x):
    def lifting_step(part, x):
        return conv1(part.pointwise, conv1(part.depthwise, x).relu()).tanh()

    def weigh(part, x):
        return x * (0.5 + F.instance_norm(conv1(part.conv, x), weight=part.norm.weight, bias=part.norm.bias).sigmoid())

    even, odd = x[..., 0::2], x[..., 1::2]
    detail = odd - lifting_step(module.predict, even)
    coarse = even + lifting_step(module.update, detail)
    return weigh(module.weigh_coarse, coarse) + weigh(module.weigh_detail, detail), (
        coarse - odd
    ).norm() + detail.norm()


class PlainRecogniser(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network
        for weight in network.parameters():
            weight.data = weight.data.contiguous()
        self.heads = [
            (1.0, network.head, slice(None)),
            *((aux.weight, aux.head, aux.channels) for aux in network.auxiliary),
        ]
        self.lstms = nn.ModuleList()
        for _, head, _ in self.heads:
            lstm = nn.LSTM(1024, 512, len(head.context.onward), dropout=0.3, bidirectional=True, batch_first=True)
            for suffix, layers in (("", head.context.onward), ("_reverse", head.context.backward)):
                for depth, layer in enumerate(layers):
                    for name, weight in layer.named_parameters():
                        setattr(lstm, f"{name[:-1]}{depth}{suffix}", weight)
            self.lstms.append(lstm)

    def pad(self, clips):
        """From scaled clips [frames, 3, height, width] to a batch and the valid lengths."""
        valid = [-(-len(clip) // 4) * 4 + 12 for clip in clips]
        padded = [
            torch.cat([clip[:1].expand(6, -1, -1, -1), clip, clip[-1:].expand(max(valid) - len(clip) - 6, -1, -1, -1)])
            for clip in clips
        ]
        return torch.stack(padded), valid

    def forward(self, video, valid, labels, label_lengths):
        """The loss, and the main head's log-probabilities."""
        network, steps = self.network, torch.tensor([(length - 12) // 4 for length in valid])
        features = self.encode(video, valid)
        features = multi_scale(network.neck, features) if network.neck else features
        loss, outputs = 0, []
        for (weight, head, channels), lstm in zip(self.heads, self.lstms, strict=True):
            x = features[:, channels]
            for conv, layer, pool in zip(head.stack.convs, head.stack.norms, head.stack.pools, strict=True):
                x = norm(layer, conv1(conv, x)).relu_()
                x, lifting = lift(pool, x) if isinstance(pool, LiftPool) else (F.max_pool1d(x, 2), 0)
                loss = loss + network.lifting_weight * lifting
            packed = lstm(pack_padded_sequence(x.mT, steps, batch_first=True, enforce_sorted=False))[0]
            local, context = (
                (
                    layer(hidden)
                    if head.kind == "plain"
                    else hidden @ (layer.weight / layer.weight.norm(dim=1, keepdim=True)).T
                ).float()
                for layer, hidden in (
                    (head.classifiers[0], x.mT),
                    (head.classifiers[-1], pad_packed_sequence(packed, True)[0]),
                )
            )
            for logits in (local, context):
                by_clip = F.ctc_loss(
                    logits.log_softmax(-1).transpose(0, 1), labels, steps, label_lengths, reduction="none"
                )
                loss = loss + weight * by_clip.mean()
            student, teacher = (local[..., 1:] / 8).log_softmax(-1), (context.detach()[..., 1:] / 8).softmax(-1)
            divergence = F.kl_div(student.flatten(0, 1), teacher.flatten(0, 1), reduction="batchmean")
            loss = loss + weight * network.settings.distillation * 64 * divergence
            outputs.append(context.log_softmax(-1))
        return loss, outputs[0]

    def encode(self, video, valid):
        """[clips, channels, frames]."""
        encoder = self.network.encoder
        if isinstance(encoder, SlowFast):
            return slowfast(encoder, video.transpose(1, 2).contiguous())
        if isinstance(encoder, Swin) or not encoder.is_temporal:
            frames = torch.cat([clip[:length] for clip, length in zip(video, valid, strict=True)])
            return pad_sequence(encoder.backbone(frames).split(valid), batch_first=True).mT
        return gated_resnet(encoder, video.transpose(1, 2).contiguous())
