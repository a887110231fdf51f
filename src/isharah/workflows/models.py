"""Describing the presets."""

from typing import Any

import msgspec

from isharah.core.errors import InputError
from isharah.core.layouts import ISHARAH86


def describe_presets(classes: int) -> dict[str, dict[str, Any]]:
    """Each preset's summary, parameter count and settings, for data of Isharah-2000's size and layout."""
    if not 2 <= classes <= 100_000:
        raise InputError(f"--classes counts the blank and the glosses, and must be from 2 to 100,000, not {classes}.")
    from isharah.inference.hardware import without_weights
    from isharah.models.preset import Dimensions
    from isharah.models.registry import ISHARAH_2000, PRESETS

    described, glosses = {}, list(map(str, range(1, classes)))
    for name, preset in PRESETS.items():
        settings = preset.settings(ISHARAH_2000)
        tokeniser = preset.tokeniser.placeholder() if preset.tokeniser else None
        with without_weights(preset.task):
            parameters = preset.build(settings, Dimensions(glosses, ISHARAH86, tokeniser)).parameter_count()
        described[name] = {
            "parameters": parameters,
            "summary": preset.summary,
            "settings": msgspec.to_builtins(settings),
        }
    return described
