import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real signing, labels and system outputs."""
    if not os.environ.get("ISHARAH_DATA"):
        pytest.skip("needs real data: set ISHARAH_DATA to its folder")
    return Path(os.environ["ISHARAH_DATA"]).resolve()
