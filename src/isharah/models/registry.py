"""Every preset by name. A new model is one file and one line here."""

from isharah.core.errors import unknown
from isharah.models.keypoints import cosign, pose, pose_transformer
from isharah.models.preset import Preset
from isharah.models.settings import DataSize
from isharah.models.translation import gfslt, gloss_to_text, mmtlb, pose_to_text
from isharah.models.video import baselines

PRESETS = {
    "pose": pose.PRESET,
    "pose-transformer": pose_transformer.PRESET,
    "cosign": cosign.PRESET,
    "vac": baselines.VAC,
    "smkd": baselines.SMKD,
    "tlp": baselines.TLP,
    "sen": baselines.SEN,
    "corrnet": baselines.CORRNET,
    "swin-mstp": baselines.SWIN_MSTP,
    "slowfastsign": baselines.SLOWFASTSIGN,
    "gloss-to-text": gloss_to_text.PRESET,
    "pose-to-text": pose_to_text.PRESET,
    "mmtlb": mmtlb.PRESET,
    "gfslt-vlp": gfslt.PRESET,
}
ISHARAH_2000 = DataSize(clips=19_500, glosses=92_000, frames=19_500 * 186)  # its signer-independent training set


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise unknown("model", name, PRESETS)
    return PRESETS[name]
