"""Protocols: ways to partition a dataset's samples into train, dev and test."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations

from isharah.core.errors import InputError, some, unknown
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import Glosses, counted, spelling_key
from isharah.datasets.dataset import Apart, Dataset, Protocol

Splits = Mapping[str, Sequence[Sample]]
Identity = Callable[[Sample], Hashable]

_SIGNER_SHARES = {"test": 0.2, "dev": 0.1}
_SENTENCE_SHARE = 0.1  # of all sentences, for each of dev and test


def signer_key(signer: str) -> str:
    """Equal for spellings that are likely one person's, such as 'S01' and 's1'."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", spelling_key(signer))


# What no two splits may share, for each thing that a protocol can keep apart.
IDENTITIES: dict[Apart, dict[str, Identity]] = {
    "clips": {},
    "signers": {"signer": lambda sample: sample.signer},
    "sentences": {
        "sentence id": lambda sample: sample.sentence,
        "gloss sequence": lambda sample: " ".join(sample.gloss),
        "text": lambda sample: None if sample.gloss else sample.text,
    },
}


def shared(splits: Splits, identity: Identity) -> dict[tuple[str, str], set[Hashable]]:
    """For each pair of splits that share any, the values of `identity` that they share."""
    values = {split: set(filter(None, map(identity, samples))) for split, samples in splits.items()}
    return {(a, b): common for a, b in combinations(values, 2) if (common := values[a] & values[b])}


def split_overlap(dataset: Dataset, protocol: Protocol) -> str | None:
    """What two splits share, such as "signer", although the protocol marks them as disjoint in it."""
    splits = {split: dataset.pick(ids) for split, ids in protocol.splits.items()}
    return next((kind for kind, identity in IDENTITIES[protocol.apart].items() if shared(splits, identity)), None)


def checked_protocol(dataset: Dataset, name: str | None) -> Protocol:
    """The protocol, checked for training or scoring. `import --force` can relabel clips so that splits overlap."""
    protocol = dataset.protocol(name)
    if protocol.imported is False and (kind := split_overlap(dataset, protocol)):
        raise InputError(
            f"The splits of the protocol '{dataset.protocol_name(name)}' now share a {kind}, so its scores would "
            "mislead. Make it again with `isharah split --force`."
        )
    return protocol


def from_splits(splits: Splits, apart: Apart | None = None) -> Protocol:
    """Without `apart`, it is marked "signers" if no signer is in two splits, or else "sentences", or else "clips"."""
    if apart is None:
        samples = [sample for members in splits.values() for sample in members]
        known: dict[Apart, bool] = {
            "signers": all(sample.signer for sample in samples)
            and not shared(splits, lambda sample: signer_key(sample.signer or "")),
            "sentences": all(sample.gloss for sample in samples),
        }
        held = [
            kind
            for kind in known
            if known[kind] and not any(shared(splits, identity) for identity in IDENTITIES[kind].values())
        ]
        apart = held[0] if held and len(splits) > 1 else "clips"
    ids = {split: [sample.id for sample in members] for split, members in splits.items()}
    return Protocol(apart, ids.get("train", []), ids.get("dev", []), ids.get("test", []))


def by_signer(samples: Sequence[Sample], dev: Sequence[str], test: Sequence[str], seed: int = 0) -> Protocol:
    """Hold out the named signers or, if none are named, about a tenth for dev and a fifth for test."""
    signers = _signers(samples, seed)
    if dev or test:
        split_of = _named("signer", sorted({sample.signer for sample in samples if sample.signer}), dev, test)
    else:
        split_of = {}
        for split, share in _SIGNER_SHARES.items():
            count = min(max(1, round(share * len(signers))), len(signers) - len(split_of) - 1)
            split_of |= dict.fromkeys(signers[len(split_of) :][:count], split)
    by_key: dict[str, str] = {}
    for signer, split in split_of.items():
        if by_key.setdefault(signer_key(signer), split) != split:
            raise InputError(f"The signer '{signer}' is named for both dev and test, under two spellings.")
    return _partition("signers", samples, lambda sample: by_key.get(signer_key(sample.signer or ""), "train"))


def signer_folds(samples: Sequence[Sample], folds: int, seed: int = 0) -> list[Protocol]:
    """Cross-validation: each signer is tested in exactly one of the protocols."""
    signers = _signers(samples, seed)
    if not 2 <= folds <= len(signers):
        raise InputError(f"--folds must be from 2 to the number of signers, {len(signers)}.")
    return [by_signer(samples, [], test) for test in sorted(sorted(signers[at::folds]) for at in range(folds))]


def by_sentence(samples: Sequence[Sample], dev: Sequence[str], test: Sequence[str], seed: int = 0) -> Protocol:
    """Hold out the named sentences or, if none are named, ones whose glosses training still covers."""
    samples = [sample for sample in samples if _sentence(sample)]
    if dev or test:
        split_of = _named("sentence", list(dict.fromkeys(map(_sentence, samples))), dev, test)
    else:
        split_of = _choose_sentences(samples, random.Random(seed))
    # A label can recur under another sentence id. It then belongs to the most held-out split.
    owner: dict[Glosses | str | None, str] = {}
    for split in ("train", "dev", "test"):
        owner |= {_label(each): split for each in samples if split_of.get(_sentence(each), "train") == split}
    kept: list[Sample] = []
    conflicting: list[Sample] = []
    for sample in samples:
        fits = not _label(sample) or owner[_label(sample)] == split_of.get(_sentence(sample), "train")
        (kept if fits else conflicting).append(sample)
    if conflicting:
        ids = some(sample.id for sample in conflicting)
        log.warning(f"Left out {counted(len(conflicting), 'clip')} with a held-out sentence under another id: {ids}.")
    return _partition("sentences", kept, lambda sample: split_of.get(_sentence(sample), "train"))


def subset(splits: Splits, apart: Apart, last: int) -> Protocol:
    """The clips of sentences numbered up to `last`, as Isharah-500 lies within Isharah-2000.

    A clip with no sentence id, such as an anonymous test clip, is left out.
    """
    numbers = {sample.sentence for samples in splits.values() for sample in samples if sample.sentence}
    if not numbers or not all(number.isdecimal() for number in numbers):
        raise InputError("A subset needs a 'sentence' column of whole numbers.")
    split_of = {sample.id: split for split, samples in splits.items() for sample in samples}
    kept = [each for samples in splits.values() for each in samples if each.sentence and int(each.sentence) <= last]
    return _partition(apart, kept, lambda sample: split_of[sample.id])


def _label(sample: Sample) -> Glosses | str | None:
    return sample.gloss or sample.text


def _sentence(sample: Sample) -> str:
    return sample.sentence or " ".join(sample.gloss) or sample.text or ""


def _signers(samples: Sequence[Sample], seed: int) -> list[str]:
    """Every signer under one spelling, in a seeded order."""
    spellings = sorted({sample.signer for sample in samples if sample.signer and _label(sample)})
    signers = sorted({signer_key(signer): signer for signer in spellings}.values())
    if len(signers) < 2:
        raise InputError("Splitting by signer needs a 'signer' column and labelled clips of two signers or more.")
    random.Random(seed).shuffle(signers)
    return signers


def _partition(apart: Apart, samples: Sequence[Sample], split_of: Callable[[Sample], str]) -> Protocol:
    if apart == "signers" and (nameless := [sample.id for sample in samples if not sample.signer]):
        log.warning(f"Left out {counted(len(nameless), 'clip')} with no signer: {some(nameless)}.")
        samples = [sample for sample in samples if sample.signer]
    splits = defaultdict(list)
    for sample in samples:
        splits[split_of(sample)].append(sample)
    if "train" not in splits:
        raise InputError("That would leave no clips to train on.")
    return from_splits(splits, apart)


def _named(kind: str, known: Sequence[str], dev: Sequence[str], test: Sequence[str]) -> dict[str, str]:
    """The split of each named value. A number matches with or without leading zeros, and 4-9 is a range."""
    split_of: dict[str, str] = {}
    for split, names in (("dev", dev), ("test", test)):
        for name in names:
            matches = [name] if name in known else []
            if not matches and (span := re.fullmatch(r"(\d+)(?:-(\d+))?", name)):
                numbers = range(int(span[1]), int(span[2] or span[1]) + 1)
                matches = [value for value in known if value.isdecimal() and int(value) in numbers]
            if not matches:
                raise unknown(kind, name, sorted(known))
            for value in matches:
                if split_of.setdefault(value, split) != split:
                    raise InputError(f"The {kind} '{value}' is named for both dev and test.")
    return split_of


def _choose_sentences(samples: Sequence[Sample], rng: random.Random) -> dict[str, str]:
    groups = _same_sentences(samples)
    rng.shuffle(groups)
    glosses = [{gloss for sample in group for gloss in sample.gloss} for group in groups]
    in_training = Counter(gloss for own in glosses for gloss in own)
    wanted = 2 * max(1, round(_SENTENCE_SHARE * len(groups)))
    held: list[list[Sample]] = []
    for group, own in zip(groups, glosses, strict=True):
        if len(held) < min(wanted, len(groups) - 1) and all(in_training[gloss] > 1 for gloss in own):
            in_training.subtract(own)
            held.append(group)
    if not held:
        raise InputError("Every sentence has a gloss that no other has. Name the ones to hold out with --test.")
    return {_sentence(each): ("test", "dev")[at % 2] for at, group in enumerate(held) for each in group}


def _same_sentences(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Connected components (union-find) of samples that share a sentence id or a label."""
    parent: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while parent.setdefault(key, key) != key:
            parent[key] = parent[parent[key]]
            key = parent[key]
        return key

    for sample in samples:
        if label := _label(sample):
            parent[root((label,))] = root(_sentence(sample))
    groups = defaultdict(list)
    for sample in samples:
        groups[root(_sentence(sample))].append(sample)
    return list(groups.values())
