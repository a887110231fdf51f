"""BLEU's and chrF's sufficient statistics (n-gram counts), which the bootstrap needs sentence by sentence.

sacrebleu's own significance tests get them from private methods. This is the only module that calls those.
"""

from collections.abc import Callable, Sequence

import sacrebleu

SACREBLEU_VERSION: str = sacrebleu.__version__
_ORDERS = 4
_BLEU_COUNTS = 2 + 2 * _ORDERS  # both lengths, then matched and total n-grams by order; chrF's counts follow


class SacreBleu:
    def __init__(self, tokenize: str) -> None:
        self._bleu, self._chrf = sacrebleu.BLEU(tokenize=tokenize, force=True), sacrebleu.CHRF()

    def tokens(self, text: str) -> tuple[str, ...]:
        return tuple(self._bleu.tokenizer(text).split())

    def counter(self, reference: str) -> Callable[[str], tuple[int, ...]]:
        """A function from a hypothesis to its counts against `reference`, which is prepared once."""
        bleu, chrf = self._bleu, self._chrf
        for_bleu = bleu._extract_reference_info([bleu.tokenizer(reference)])
        for_chrf = chrf._extract_reference_info([reference])
        return lambda hypothesis: (
            *bleu._compute_segment_statistics(bleu.tokenizer(hypothesis), for_bleu),
            *chrf._compute_segment_statistics(hypothesis, for_chrf),
        )

    def scores(self, sums: Sequence[float]) -> tuple[list[float], float]:
        """BLEU-1 to 4 and chrF, from the sums of sentences' counts."""
        counts = list(map(round, sums))
        length, reference_length, *ngrams = counts[:_BLEU_COUNTS]
        bleu = [
            self._bleu.compute_bleu(
                ngrams[:n], ngrams[_ORDERS:][:n], length, reference_length, "exp", max_ngram_order=n
            ).score
            for n in range(1, _ORDERS + 1)
        ]
        return bleu, self._chrf._compute_f_score(counts[_BLEU_COUNTS:])
