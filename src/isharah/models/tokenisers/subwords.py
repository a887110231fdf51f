"""A Hugging Face model's vocabulary, pruned to one language."""

import copy
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from isharah.core.errors import InputError, gist, some
from isharah.core.log import log
from isharah.core.records import Sentence
from isharah.core.stored import Stored, read_stored, write_stored
from isharah.models.tokenisers.base import PHOENIX_TOKENS, Tokeniser

_TAG = re.compile(r"([a-z]{2,3})_[A-Z][A-Za-z]+|__([a-z]{2,3})__")  # ar_AR, arb_Arab and __ar__
_WORD_MARKS = re.compile("^(▁|##)|(@@|</w>)$")
_UNSPELLABLE = 0.05  # a model that has no piece for more of the text than this is for another language


class _Saved(Stored, frozen=True):
    rows: list[int]
    tag: int | None


class SubwordTokeniser(Tokeniser):
    """`rows` are the ids that are kept, and a piece's id here is its place among them. `config` is unpruned."""

    def __init__(self, config: Any, tokenizer: Any, rows: list[int], tag: int | None) -> None:
        self.config, self.tokenizer, self.rows, self._tag = config, tokenizer, rows, tag
        self.tokens = tokenizer.convert_ids_to_tokens(rows) if tokenizer else list(map(str, rows))
        self._ids = {row: at for at, row in enumerate(rows)}
        self.end, self.pad = self._ids[config.eos_token_id], self._ids[config.pad_token_id]
        self.tag = [] if tag is None else [self._ids[tag]]
        start = getattr(config, "decoder_start_token_id", None)
        # What the decoder is given before the first piece.
        self.start = ([] if start is None or _is_tag(tokenizer, start) else [self._ids[start]]) + self.tag or [self.end]

    @classmethod
    def learn(cls, sentences: Sequence[Sentence], settings: Any, code: str | None) -> Self:
        """Keeps the training text's pieces, and every single letter of its scripts, so that any word can be spelt."""
        name = settings.language_model
        with loading(name) as transformers:
            config = transformers.AutoConfig.from_pretrained(name)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        if not config.is_encoder_decoder:
            raise InputError(f"'{name}' is not an encoder-decoder. Name one with --set language_model=NAME_OR_FOLDER.")
        texts = sorted({sentence.text for sentence in sentences})
        used = [row for rows in tokenizer(texts, add_special_tokens=False).input_ids for row in rows]
        if (lost := used.count(tokenizer.unk_token_id) / len(used)) > _UNSPELLABLE:
            raise InputError(f"'{name}' can't spell {lost:.0%} of the text. Name a model for this language.")
        if lost:
            log.warning(f"'{name}' can't spell {lost:.1%} of the text, and so will never write that.")
        scripts = {_script(letter) for piece in tokenizer.convert_ids_to_tokens(list(set(used))) for letter in piece}
        letters = [row for piece, row in tokenizer.get_vocab().items() if _is_letter(piece, scripts)]
        tag = _find_tag(tokenizer, settings.language or code, name)
        marks = [getattr(config, f"{kind}_token_id", None) for kind in ("bos", "eos", "pad", "decoder_start")]
        marks += [tokenizer.unk_token_id, tokenizer.mask_token_id, tag]
        rows = {row for row in (*used, *letters, *marks) if row is not None and row < config.vocab_size}
        log.info(f"Kept {len(rows):,} of the {config.vocab_size:,} pieces of {name}.")
        return cls(config, tokenizer, sorted(rows), tag)

    @classmethod
    def placeholder(cls) -> Self:
        from transformers import MBartConfig

        return cls(MBartConfig(scale_embedding=True), None, list(range(PHOENIX_TOKENS)), 3)  # the size of mBART-cc25

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_stored(folder / "pieces.json", _Saved)
        with loading(str(folder)) as transformers:
            parts = [
                kind.from_pretrained(folder, trust_remote_code=False)
                for kind in (transformers.AutoConfig, transformers.AutoTokenizer)
            ]
        return cls(parts[0], parts[1], saved.rows, saved.tag)

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        write_stored(folder / "pieces.json", _Saved(self.rows, self._tag), indent=-1)

    def pruned_config(self) -> Any:
        config = copy.deepcopy(self.config)
        config.vocab_size = len(self.rows)
        for key, row in config.to_dict().items():
            if key.endswith("_token_id"):
                setattr(config, key, self._ids.get(row))
        return config

    def encode(self, text: str) -> list[int]:
        """A piece that was pruned is spelt letter by letter."""
        ids = []
        for row in self.whole_rows(text):
            letters = [row] if row in self._ids else self.tokenizer.convert_tokens_to_ids(list(self._piece(row)))
            ids += [self._ids[letter] for letter in letters if letter in self._ids]
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        rows = [self.rows[at] for at in ids if at not in self.start]
        return " ".join(self.tokenizer.decode(rows, skip_special_tokens=True).split())

    def whole_rows(self, text: str) -> list[int]:
        """The text's ids in the unpruned vocabulary."""
        rows: list[int] = self.tokenizer(text, add_special_tokens=False).input_ids
        return rows

    @property
    def mask(self) -> int:
        return self._ids.get(self.tokenizer.mask_token_id, self._ids.get(self.tokenizer.unk_token_id, self.pad))

    def _piece(self, row: int) -> str:
        return str(self.tokenizer.convert_ids_to_tokens(row))


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """Yields `transformers`, which takes seconds to import, and turns its errors into ours."""
    import transformers

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield transformers
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Can't load the language model '{name}': {gist(error)}\n"
            "Name a Hugging Face encoder-decoder, or its folder, with --set language_model=NAME_OR_FOLDER."
        ) from None


def _script(letter: str) -> str:
    return unicodedata.name(letter, "?").split()[0]


def _is_letter(piece: str, scripts: set[str]) -> bool:
    """Digits, marks of punctuation, Latin letters and bytes are kept for every language."""
    if len(bare := _WORD_MARKS.sub("", piece)) != 1:
        return not bare or bool(re.fullmatch("<0x..>", bare))
    return bare < "\u0180" or _script(bare) in scripts or unicodedata.category(bare).startswith("P")


def _is_tag(tokenizer: Any, row: int) -> bool:
    return bool(tokenizer and _TAG.fullmatch(tokenizer.convert_ids_to_tokens(row)))


def _find_tag(tokenizer: Any, code: str | None, name: str) -> int | None:
    """None for a model that doesn't mark languages."""
    tags = {piece: found[1] or found[2] for piece in tokenizer.all_special_tokens if (found := _TAG.fullmatch(piece))}
    wanted = re.split("[-_]", code or "")[0].lower()
    if fitting := [piece for piece in tags if piece == code] or [piece for piece in tags if tags[piece] == wanted]:
        return int(tokenizer.convert_tokens_to_ids(fitting[0]))
    if tags:
        fault = (
            f"has no tag for the language '{code}'" if code else "needs the text's language, which the dataset lacks"
        )
        raise InputError(f"'{name}' {fault}. Choose one with --set language=TAG: {some(sorted(tags), 30)}.")
    return None
