"""What the web apps share: hosting, and in `static` base styles, elements, the camera and translation."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
