"""Adding protocols to a dataset."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from isharah.core.errors import InputError, unknown
from isharah.core.files import StrPath
from isharah.datasets import protocols
from isharah.datasets.dataset import Dataset, Protocol, load_dataset


def split(
    dataset: StrPath | Dataset,
    name: str,
    *,
    by: Literal["signer", "sentence"] | None = None,
    dev: Sequence[str] = (),
    test: Sequence[str] = (),
    folds: int | None = None,
    within: str | None = None,
    up_to: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Protocol]:
    """Add the protocol `name`, and return what was added by name.

    `by` keeps signers or sentences apart: those in `dev` and `test`, or a seeded choice if none are
    named. `folds` adds `name-1`, `name-2` and so on, which cross-validate by signer. `within` and
    `up_to` instead cut an existing protocol down to the sentences numbered up to `up_to`.
    """
    dataset = load_dataset(dataset)
    samples = list(dataset.samples.values())
    if within or up_to is not None:
        if up_to is None or by or dev or test or folds:
            raise InputError("A subset takes --within PROTOCOL and --up-to N, and no other way of splitting.")
        whole = dataset.protocol(within)
        added = {
            name: protocols.subset({part: dataset.pick(ids) for part, ids in whole.splits.items()}, whole.apart, up_to)
        }
    elif folds is not None:
        if by != "signer" or dev or test:
            raise InputError("--folds goes with --by signer, and chooses the test signers itself.")
        added = {f"{name}-{at}": fold for at, fold in enumerate(protocols.signer_folds(samples, folds, seed), 1)}
    elif by in ("signer", "sentence"):
        deal = protocols.by_signer if by == "signer" else protocols.by_sentence
        added = {name: deal(samples, _names(dev), _names(test), seed)}
    elif by is None:
        raise InputError("Say what to keep apart, with --by signer or --by sentence.")
    else:
        raise unknown("way to split", by, ("signer", "sentence"))
    added = {name: replace(protocol, imported=False) for name, protocol in added.items()}
    dataset.add_protocols(added, force=force)
    return added


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]
