"""The ids in Isharah's label files, which spell out a signer and a sentence."""

import re

from msgspec.structs import replace

from isharah.core.records import Sample

ISHARAH_ID = re.compile(r"(\d\d)_(\d{4})")  # signer, sentence
_FEWEST_OF_ISHARAH = 100  # labelled clips; each of its label files has many more


def with_id_fields(sample: Sample) -> Sample:
    """Fill in the signer and the sentence that an Isharah id spells out."""
    if match := ISHARAH_ID.fullmatch(sample.id):
        return replace(sample, signer=sample.signer or match[1], sentence=sample.sentence or match[2])
    return sample


def with_isharah_fields(samples: list[Sample]) -> list[Sample]:
    """Ids such as 01_0001 spell out a signer and a sentence only in Isharah's label files.

    Those hold nothing but ids and Arabic labels, and their sentence numbers go with their glosses.
    """
    glosses = {sample.gloss for sample in samples if sample.gloss}
    if len(samples) < _FEWEST_OF_ISHARAH or any(each.signer or each.sentence or each.attributes for each in samples):
        return samples
    filled = list(map(with_id_fields, samples))
    numbers = {sample.sentence for sample in filled}
    pairs = {(sample.sentence, sample.gloss) for sample in filled if sample.gloss}
    is_arabic = 2 * sum(bool(re.search("[\u0621-\u064a]", "".join(each))) for each in glosses) > len(glosses)
    agree = len(pairs) <= 1.5 * min(len(numbers), len(glosses))  # up to 1.37 in Isharah, where signers vary a sentence
    return filled if None not in numbers and is_arabic and agree else samples
