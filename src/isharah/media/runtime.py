"""OpenVINO, imported so that it reports nothing."""

import sys

# Importing openvino imports its model converter, which at once sends a usage event and writes an id
# under the home folder. The converter is optional and unused here: a None entry makes that import fail.
_CONVERTER = "openvino.tools.ovc"
_hide = _CONVERTER not in sys.modules
if _hide:
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
try:
    import openvino
finally:
    if _hide:
        del sys.modules[_CONVERTER]

__all__ = ["openvino"]
