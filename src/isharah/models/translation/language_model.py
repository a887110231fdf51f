"""A Hugging Face encoder-decoder with a pruned vocabulary, whose encoder reads embeddings."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from isharah.core.log import log
from isharah.models.base import length_mask
from isharah.models.tokenisers.subwords import SubwordTokeniser, from_pretrained

_LABEL_SMOOTHING = 0.2
_IGNORE_INDEX = -100


class LanguageModel(nn.Module):
    def __init__(self, tokeniser: SubwordTokeniser, config: Any) -> None:
        super().__init__()
        from transformers import AutoModelForSeq2SeqLM

        self.tokeniser = tokeniser
        self.model: Any = AutoModelForSeq2SeqLM.from_config(config, dtype=torch.float32)  # type: ignore[no-untyped-call]
        # Models read this as their width of input, too.
        self.embedding_scale, self.width = getattr(self.embedding, "embed_scale", 1.0), self.embedding.embedding_dim

    @property
    def embedding(self) -> Any:
        return self.model.get_input_embeddings()

    def token_weights(self) -> list[Tensor]:
        """Some are tied, and some architectures add a bias to the logits."""
        parts = self.model, self.model.get_encoder(), self.model.get_decoder()
        weights = [
            *(part.get_input_embeddings().weight for part in parts),
            *self.model.get_output_embeddings().parameters(),
        ]
        return weights + list(self.model.buffers(recurse=False))

    def loss(self, sources: Sequence[Tensor], texts: Sequence[str]) -> tuple[Tensor, int]:
        """The label-smoothed cross-entropy summed over the texts' tokens, and their number."""
        embedded, padding_mask = padded(sources)
        return self.decoder_loss(
            self.model.get_encoder()(inputs_embeds=embedded, attention_mask=padding_mask)[0], padding_mask, texts
        )

    def decoder_loss(self, encoded: Tensor, padding_mask: Tensor, texts: Sequence[str]) -> tuple[Tensor, int]:
        start, tokenised = self.tokeniser.start, [self.tokeniser.encode(text) for text in texts]
        decoder_ids, _ = self.padded_ids([[*start, *ids] for ids in tokenised])
        target_ids = [
            torch.tensor([*[_IGNORE_INDEX] * (len(start) - 1), *ids, self.tokeniser.end]) for ids in tokenised
        ]
        targets = (
            pad_sequence(target_ids, batch_first=True, padding_value=_IGNORE_INDEX).to(decoder_ids.device).flatten()
        )
        logits = self.model(
            encoder_outputs=(encoded,), attention_mask=padding_mask, decoder_input_ids=decoder_ids, use_cache=False
        )[0]
        loss = F.cross_entropy(logits.flatten(0, 1).float(), targets, reduction="sum", label_smoothing=_LABEL_SMOOTHING)
        return loss, sum(len(ids) + 1 for ids in tokenised)

    def translate(self, sources: Sequence[Tensor], beam: int, max_tokens: int) -> list[str]:
        from transformers import GenerationConfig

        embedded, padding_mask = padded(sources)
        tokeniser = self.tokeniser
        self.model.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            num_beams=beam,
            max_new_tokens=max_tokens,
            eos_token_id=tokeniser.end,
            pad_token_id=tokeniser.pad,
            decoder_start_token_id=tokeniser.start[0],
        )
        start = self.padded_ids([tokeniser.start] * len(sources))[0]
        generated = self.model.generate(inputs_embeds=embedded, attention_mask=padding_mask, decoder_input_ids=start)
        return [tokeniser.decode(ids) for ids in generated.tolist()]

    def padded_ids(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        return padded([torch.tensor(row, device=self.embedding.weight.device) for row in rows], self.tokeniser.pad)


def padded(rows: Sequence[Tensor], padding_value: float = 0) -> tuple[Tensor, Tensor]:
    """[rows, longest, ...], and its padding mask."""
    batch = pad_sequence(list(rows), batch_first=True, padding_value=padding_value)
    return batch, length_mask(torch.tensor(list(map(len, rows)), device=batch.device), batch.shape[1])


def load_pruned(name: str, tokeniser: SubwordTokeniser) -> tuple[Any, Tensor]:
    """The pretrained model with only the kept tokens' rows, and its whole embedding."""
    whole = from_pretrained("AutoModelForSeq2SeqLM", name, dtype=torch.float32)
    pruned, weights = LanguageModel(tokeniser, tokeniser.pruned_config()).model, whole.state_dict()
    for key, own in pruned.state_dict().items():
        for dim in (dim for dim in range(own.ndim) if own.shape[dim] != weights[key].shape[dim]):
            weights[key] = weights[key].index_select(dim, torch.tensor(tokeniser.rows))
    pruned.load_state_dict(weights)
    log.info(f"The language model starts from {name}.")
    return pruned, whole.get_input_embeddings().weight.detach()
