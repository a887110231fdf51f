"""A Hugging Face encoder-decoder over pruned pieces, whose encoder reads vectors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from isharah.core.log import log
from isharah.models.base import length_mask
from isharah.models.tokenisers.subwords import SubwordTokeniser, loading

_SMOOTHING = 0.2
_IGNORED = -100


class LanguageModel(nn.Module):
    def __init__(self, pieces: SubwordTokeniser, config: Any) -> None:
        super().__init__()
        from transformers import AutoModelForSeq2SeqLM

        self.pieces = pieces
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
        """The smoothed cross-entropy summed over the texts' pieces, and their number."""
        vectors, real = padded(sources)
        return self.decoder_loss(self.model.get_encoder()(inputs_embeds=vectors, attention_mask=real)[0], real, texts)

    def decoder_loss(self, encoded: Tensor, real: Tensor, texts: Sequence[str]) -> tuple[Tensor, int]:
        start, spelt = self.pieces.start, [self.pieces.encode(text) for text in texts]
        given, _ = self.tokens([[*start, *ids] for ids in spelt])
        wanted = [torch.tensor([*[_IGNORED] * (len(start) - 1), *ids, self.pieces.end]) for ids in spelt]
        targets = pad_sequence(wanted, batch_first=True, padding_value=_IGNORED).to(given.device).flatten()
        logits = self.model(encoder_outputs=(encoded,), attention_mask=real, decoder_input_ids=given, use_cache=False)[
            0
        ]
        cost = F.cross_entropy(logits.flatten(0, 1).float(), targets, reduction="sum", label_smoothing=_SMOOTHING)
        return cost, sum(len(ids) + 1 for ids in spelt)

    def translate(self, sources: Sequence[Tensor], beam: int, longest: int) -> list[str]:
        from transformers import GenerationConfig

        vectors, real = padded(sources)
        pieces = self.pieces
        self.model.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            num_beams=beam,
            max_new_tokens=longest,
            eos_token_id=pieces.end,
            pad_token_id=pieces.pad,
            decoder_start_token_id=pieces.start[0],
        )
        start = self.tokens([pieces.start] * len(sources))[0]
        written = self.model.generate(inputs_embeds=vectors, attention_mask=real, decoder_input_ids=start)
        return [pieces.decode(ids) for ids in written.tolist()]

    def tokens(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        return padded([torch.tensor(row, device=self.embedding.weight.device) for row in rows], self.pieces.pad)


def padded(rows: Sequence[Tensor], filler: float = 0) -> tuple[Tensor, Tensor]:
    """[rows, longest, ...], and where it is real."""
    together = pad_sequence(list(rows), batch_first=True, padding_value=filler)
    return together, length_mask(torch.tensor(list(map(len, rows)), device=together.device), together.shape[1])


def load_pruned(name: str, pieces: SubwordTokeniser) -> tuple[Any, Tensor]:
    """The pretrained model with only the kept pieces' rows, and its whole embedding."""
    with loading(name) as transformers:
        whole = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    pruned, weights = LanguageModel(pieces, pieces.pruned_config()).model, whole.state_dict()
    for key, own in pruned.state_dict().items():
        for dim in (dim for dim in range(own.ndim) if own.shape[dim] != weights[key].shape[dim]):
            weights[key] = weights[key].index_select(dim, torch.tensor(pieces.rows))
    pruned.load_state_dict(weights)
    log.info(f"The language model starts from {name}.")
    return pruned, whole.get_input_embeddings().weight.detach()
