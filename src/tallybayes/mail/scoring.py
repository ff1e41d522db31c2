"""From counts of tokens to the probability that a message is spam.

Adding every token's log-odds, as the textbook does, counts one fact many times over: a mailing
list's footer alone is fifty tokens. So this takes a weighted *average* of the log-odds, once
for the header and once for the body, and gives the two an equal say.
"""

import math

from tallybayes.errors import InputError
from tallybayes.kernel import loops, m_estimate
from tallybayes.mail.tokenising import Ids

SPAM_CUTOFF, HAM_CUTOFF = 0.99, 0.1

# Each value below is from the middle of a wide plateau, found without the benchmark's test fold.
_M = 0.05  # Imagined messages, half of them spam, that every token has been seen in.
_SHARPNESS = 6  # A token's weight is |2f − 1| to this power.
_DOUBT = 4  # Imagined neutral tokens, so that a handful of real ones cannot be decisive.
_TILT = 2
_GROWTH, _STEEPEST = 0.45, 2.8

_COUNT_BITS = 24

Pair = tuple[float, float]


class Evidence(dict[int, Pair]):
    """Weighted log-odds and weight, by a token's packed counts, worked out when first needed."""

    def __init__(self, n_spam: int, n_ham: int) -> None:
        self.n_spam, self.n_ham = n_spam, n_ham

    def __missing__(self, counts: int) -> Pair:
        in_spam, in_ham = divmod(counts, 1 << _COUNT_BITS)
        total = self.n_spam + self.n_ham
        # Count as if both classes had the same size, their harmonic mean. A word of one ham in
        # a thousand proves little by its absence from twenty spam.
        spam, ham = in_spam * 2 * self.n_ham / total, in_ham * 2 * self.n_spam / total
        f = m_estimate(spam, spam + ham, _M, 0.5)
        weight = abs(2 * f - 1) ** _SHARPNESS
        # The larger class has met more of the rare words that any mail may use, which draws
        # every message towards it. Left alone, a glut of spam would cause false positives.
        tilt = _TILT * (self.n_ham - self.n_spam) / total
        terms = self[counts] = weight * (math.log(f / (1 - f)) + tilt), weight
        return terms


class Scorer:
    """Scores messages against a table of counts, as `kernel.twin_mail` lays it out."""

    def __init__(self, table: bytes, n_spam: int, n_ham: int) -> None:
        self.n_spam, self.n_ham = n_spam, n_ham
        self._table = table
        self._index = memoryview(loops.index_table(table)).cast("q")
        self._evidence = Evidence(n_spam, n_ham)
        # Confidence has to be earned: it is nil until both classes have a message, and takes
        # about 500 of each to reach its height.
        size = 2 * n_spam * n_ham / max(n_spam + n_ham, 1)
        self._slope = min(_GROWTH * math.log1p(size), _STEEPEST)

    def probabilities(self, messages: list[Ids]) -> list[float]:
        """Give each message's probability of being spam."""
        sums = self._sums([section for ids in messages for section in ids], self._evidence)
        found = []
        for header, body in zip(sums[::2], sums[1::2], strict=True):
            scales = self._scales(header[1], body[1])
            found.append(1 / (1 + math.exp(-scales[0] * header[0] - scales[1] * body[0])))
        return found

    def itemise(self, header: list[bytes], body: list[bytes]) -> list[tuple[int, int, float]]:
        """Give each of a message's ids its spam count, ham count and part in the log-odds."""
        whole = self._sums([b"".join(header), b"".join(body)], self._evidence)
        in_header, in_body = self._scales(whole[0][1], whole[1][1])
        scales = [in_header] * len(header) + [in_body] * len(body)
        counts, terms = (
            self._sums(header + body, _Counts()),
            self._sums(header + body, self._evidence),
        )
        return [
            (int(spam), int(ham), scale * term)
            for (spam, ham), (term, _), scale in zip(counts, terms, scales, strict=True)
        ]

    def _sums(self, bags: list[bytes], terms: dict[int, Pair]) -> list[Pair]:
        return loops.sum_evidence(self._table, self._index, bags, terms)

    def _scales(self, header_weight: float, body_weight: float) -> Pair:
        """Give what turns the header's sum and the body's into their parts of the log-odds."""
        # A section with less than one token's weight gives up its say, by degrees, to the other.
        voices = 1 + min(1, header_weight, body_weight)
        share = self._slope / voices
        return share / (header_weight + _DOUBT), share / (body_weight + _DOUBT)


class _Counts(dict[int, Pair]):
    def __missing__(self, counts: int) -> Pair:
        return divmod(counts, 1 << _COUNT_BITS)


def verdict(probability: float, spam_cutoff: float, ham_cutoff: float) -> str:
    """Say "spam" from the spam cut-off up, "ham" up to the ham cut-off, else "unsure"."""
    return (
        "spam" if probability >= spam_cutoff else "ham" if probability <= ham_cutoff else "unsure"
    )


def check_cutoffs(spam_cutoff: float, ham_cutoff: float) -> None:
    if not 0 <= ham_cutoff <= spam_cutoff <= 1:
        raise InputError(
            f"The ham cut-off is {ham_cutoff} and the spam cut-off is {spam_cutoff}.",
            "Both must be between 0 and 1, and the ham cut-off must not be the higher.",
        )
