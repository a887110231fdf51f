"""The web apps. `static` has what their pages share: base styles, elements, the camera and translation."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
