"""What a failure to load pretrained weights says, whichever library reads them."""

from collections.abc import Iterator
from contextlib import contextmanager

from isharah.core.errors import InputError, gist


@contextmanager
def loading_pretrained(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # timm, transformers, the hub client and torch each have kinds of their own
        raise InputError(f"Can't load {what}: {gist(error)}\n{advice}") from None
