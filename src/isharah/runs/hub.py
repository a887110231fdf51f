"""Finding a run in a folder or on the Hugging Face hub."""

import re
from pathlib import Path

from isharah.core.errors import InputError, gist
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.runs.folder import MARKER, TO_PREDICT, Run


def find_run(name: StrPath, hub: bool) -> Run:
    """A folder, or `hf:owner/model` on the Hugging Face hub.

    With `hub` the prefix may be left off, unless the name looks like a slip in a path: nothing is asked of it then.
    """
    path = Path(name)
    found = re.fullmatch(r"(hf:)?(\w[\w.-]*/\w[\w.-]*)", path.as_posix())
    if not found or path.exists() or (not found[1] and (not hub or path.parent.exists() or path.parts[0] == "runs")):
        return Run(path)
    from huggingface_hub import snapshot_download

    log.info(f"Fetching {found[2]} from the Hugging Face hub.")
    try:
        folder = snapshot_download(found[2], allow_patterns=list(TO_PREDICT))
    except Exception as error:  # the hub's client and its HTTP library each have kinds of their own
        raise InputError(f"{found[2]} is not a run folder, and the hub didn't give it: {gist(error)}") from None
    if not Path(folder, MARKER).is_file():
        raise InputError(f"{found[2]} on the hub is not an isharah run: it has no {MARKER}.")
    return Run(Path(folder))
