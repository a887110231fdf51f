"""A Hugging Face model's vocabulary, pruned to one language."""

import copy
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.records import Sentence
from isharah.core.stored import Stored, read_stored, write_stored
from isharah.models.pretrained import loading_pretrained
from isharah.models.tokenisers.base import PHOENIX_TOKENS, VOCABULARY_FILE, Tokeniser

_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})_[A-Z][A-Za-z]+|__([a-z]{2,3})__")  # ar_AR, arb_Arab and __ar__
_SUBWORD_MARKERS = re.compile("^(▁|##)|(@@|</w>)$")
_MAX_UNKNOWN_RATE = 0.05  # a model that has no token for more of the text than this is for another language


class _Saved(Stored, frozen=True):
    rows: list[int]
    tag: int | None


class SubwordTokeniser(Tokeniser):
    """`rows` are the embedding rows that are kept, and a token's id is its index among them. `config` is unpruned."""

    def __init__(self, config: Any, tokenizer: Any, rows: list[int], tag: int | None) -> None:
        self.config, self.tokenizer, self.rows, self._tag = config, tokenizer, rows, tag
        self.tokens = tokenizer.convert_ids_to_tokens(rows) if tokenizer else list(map(str, rows))
        self._ids = {row: at for at, row in enumerate(rows)}
        self.end, self.pad = self._ids[config.eos_token_id], self._ids[config.pad_token_id]
        self.tag = [] if tag is None else [self._ids[tag]]
        start = getattr(config, "decoder_start_token_id", None)
        # The decoder's prompt, before the first token.
        self.start = ([] if start is None or _is_tag(tokenizer, start) else [self._ids[start]]) + self.tag or [self.end]

    @classmethod
    def learn(cls, sentences: Sequence[Sentence], settings: Any, code: str | None) -> Self:
        """Keeps the training text's tokens and every character of its scripts, so that any word can be encoded."""
        name = settings.language_model
        config, tokenizer = from_pretrained("AutoConfig", name), from_pretrained("AutoTokenizer", name)
        if not config.is_encoder_decoder:
            raise InputError(f"'{name}' is not an encoder-decoder. Name one with --set language_model=NAME_OR_FOLDER.")
        texts = sorted({sentence.text for sentence in sentences})
        used = [row for rows in tokenizer(texts, add_special_tokens=False).input_ids for row in rows]
        if (unknown_rate := used.count(tokenizer.unk_token_id) / len(used)) > _MAX_UNKNOWN_RATE:
            raise InputError(f"'{name}' can't spell {unknown_rate:.0%} of the text. Name a model for this language.")
        if unknown_rate:
            log.warning(f"'{name}' can't spell {unknown_rate:.1%} of the text, and so will never write that.")
        scripts = {
            _script(character) for token in tokenizer.convert_ids_to_tokens(list(set(used))) for character in token
        }
        characters = [row for token, row in tokenizer.get_vocab().items() if _is_character(token, scripts)]
        tag = _find_tag(tokenizer, settings.language or code, name)
        special = [getattr(config, f"{kind}_token_id", None) for kind in ("bos", "eos", "pad", "decoder_start")]
        special += [tokenizer.unk_token_id, tokenizer.mask_token_id, tag]
        rows = {row for row in (*used, *characters, *special) if row is not None and row < config.vocab_size}
        log.info(f"Kept {len(rows):,} of the {config.vocab_size:,} tokens of {name}.")
        return cls(config, tokenizer, sorted(rows), tag)

    @classmethod
    def placeholder(cls) -> Self:
        from transformers import MBartConfig

        return cls(MBartConfig(scale_embedding=True), None, list(range(PHOENIX_TOKENS)), 3)  # the size of mBART-cc25

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_stored(folder / VOCABULARY_FILE, _Saved)
        config, tokenizer = from_pretrained("AutoConfig", str(folder)), from_pretrained("AutoTokenizer", str(folder))
        return cls(config, tokenizer, saved.rows, saved.tag)

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        write_stored(folder / VOCABULARY_FILE, _Saved(self.rows, self._tag), indent=-1)

    def pruned_config(self) -> Any:
        config = copy.deepcopy(self.config)
        config.vocab_size = len(self.rows)
        for key, row in config.to_dict().items():
            if key.endswith("_token_id"):
                setattr(config, key, self._ids.get(row))
        return config

    def encode(self, text: str) -> list[int]:
        """A token that was pruned falls back to its characters."""
        ids = []
        for row in self.unpruned_ids(text):
            characters = [row] if row in self._ids else self.tokenizer.convert_tokens_to_ids(list(self._token(row)))
            ids += [self._ids[character] for character in characters if character in self._ids]
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        rows = [self.rows[at] for at in ids if at not in self.start]
        return " ".join(self.tokenizer.decode(rows, skip_special_tokens=True).split())

    def unpruned_ids(self, text: str) -> list[int]:
        """The text's ids in the unpruned vocabulary."""
        rows: list[int] = self.tokenizer(text, add_special_tokens=False).input_ids
        return rows

    @property
    def mask(self) -> int:
        return self._ids.get(self.tokenizer.mask_token_id, self._ids.get(self.tokenizer.unk_token_id, self.pad))

    def _token(self, row: int) -> str:
        return str(self.tokenizer.convert_ids_to_tokens(row))


def from_pretrained(auto_class: str, name: str, **options: Any) -> Any:
    """Loads a hub name or a folder with that class of `transformers`, and runs no code that comes with it."""
    import transformers  # takes seconds

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    load = getattr(transformers, auto_class).from_pretrained
    advice = "Name a Hugging Face encoder-decoder, or its folder, with --set language_model=NAME_OR_FOLDER."
    with loading_pretrained(f"the language model '{name}'", advice):
        return load(name, trust_remote_code=False, **options)


def _script(character: str) -> str:
    return unicodedata.name(character, "?").split()[0]


def _is_character(token: str, scripts: set[str]) -> bool:
    """Digits, marks of punctuation, Latin letters and bytes are kept for every language."""
    if len(bare := _SUBWORD_MARKERS.sub("", token)) != 1:
        return not bare or bool(re.fullmatch("<0x..>", bare))
    return bare < "\u0180" or _script(bare) in scripts or unicodedata.category(bare).startswith("P")


def _is_tag(tokenizer: Any, row: int) -> bool:
    return bool(tokenizer and _LANGUAGE_TAG.fullmatch(tokenizer.convert_ids_to_tokens(row)))


def _find_tag(tokenizer: Any, code: str | None, name: str) -> int | None:
    """None for a model that doesn't mark languages."""
    tags = {
        token: found[1] or found[2]
        for token in tokenizer.all_special_tokens
        if (found := _LANGUAGE_TAG.fullmatch(token))
    }
    wanted = re.split("[-_]", code or "")[0].lower()
    if fitting := [token for token in tags if token == code] or [token for token in tags if tags[token] == wanted]:
        return int(tokenizer.convert_tokens_to_ids(fitting[0]))
    if tags:
        fault = (
            f"has no tag for the language '{code}'" if code else "needs the text's language, which the dataset lacks"
        )
        raise InputError(f"'{name}' {fault}. Choose one with --set language=TAG: {some(sorted(tags), 30)}.")
    return None
