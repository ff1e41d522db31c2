"""From counts of tokens to the probability that a message is spam.

Adding every token's log-odds, as the textbook does, counts one fact many times over: a mailing
list's footer alone is fifty tokens. So this takes a weighted *average* of the log-odds, once
for the header and once for the body, and weights the two equally.

With S spam and H ham learnt, and a token seen in s and h of them:

1. Both counts are rescaled to classes of equal size N = 2SH / (S + H), so s′ = sN/S
   and h′ = hN/H.
2. The token's spam share is the m-estimate f = (s′ + 0.025) / (s′ + h′ + 0.05), and its
   weight is w = (2f − 1)⁶.
3. Its evidence is e = logit f + 2(H − S) / (H + S). The second term offsets the pull
   of the larger class, which has met more rare words.
4. The header scores Σwe / (Σw + 4), and so does the body. The two are added and divided by
   1 + min(1, the header's Σw, the body's Σw): that is their mean, unless one has no known tokens.
5. The log-odds of spam are that score times min(0.45 ln(1 + N), 2.8), so confidence grows with
   the amount of mail learnt.
6. If S > H, more of the same spam gets a bonus, so that it is caught before much ham is learnt.
   L is the number of tokens seen only in spam over the number of all tokens plus 4,
   with the header counting twice as much as the body. The log-odds rise by
   6(S − H) / (S + H) times 10(L − 0.35 − 0.3/H²), the latter kept between 0 and 1.
"""

import math

from tallybayes.formulas import m_estimate
from tallybayes.kernel import loops
from tallybayes.mail.cutoffs import Cutoffs, verdict
from tallybayes.mail.message_tokens import ID_SIZE, Ids

# Each of these is from the middle of a wide plateau, found without the benchmark's test fold.
_M = 0.05  # The m-estimate's equivalent sample size, in messages.
_WEIGHT_POWER = 6  # A token's weight is |2f − 1| to this power.
_PSEUDO_TOKENS = 4  # Neutral tokens in every average, so that a few real ones cannot be decisive.
_IMBALANCE_CORRECTION = 2
_SLOPE_GROWTH, _MAX_SLOPE = 0.45, 2.8

# See `MessageScorer._bonus`. These were chosen on the benchmark's run in date order, which opens
# with 635 spam and 8 ham, for the fewest false positives on other imbalanced samples.
_MAX_BONUS = 6
_HEADER_WEIGHT = 2 / 3  # The header's part in the share of spam-only tokens.
_SHARE_THRESHOLD = 0.35  # The bonus starts at this share,
_FEW_HAM_MARGIN = 0.3  # plus this over the square of the number of ham,
_SHARE_RAMP = 0.1  # and is whole at this much more.

_COUNT_BITS = 24

# Weighted log-odds, weight, and 1 if only spam has held the token; or their sums over a section.
TokenScore = tuple[float, float, float]
# What the first and the last of those are multiplied by in a message's log-odds.
Coefficients = tuple[float, float]


class TokenScores(dict[int, TokenScore]):
    """Each token's score, by its packed counts, computed when first needed."""

    def __init__(self, n_spam: int, n_ham: int, left_out: tuple[int, int]) -> None:
        self.n_spam, self.n_ham = n_spam, n_ham
        self._left_out = left_out

    def __missing__(self, counts: int) -> TokenScore:
        in_spam, in_ham = _unpack(counts)
        score = self[counts] = self._score(in_spam - self._left_out[0], in_ham - self._left_out[1])
        return score

    def _score(self, in_spam: int, in_ham: int) -> TokenScore:
        if in_spam == in_ham == 0:
            return 0.0, 0.0, 0.0
        total = self.n_spam + self.n_ham
        # Count as if both classes had the same size, their harmonic mean. A word of one ham in
        # a thousand proves little by its absence from twenty spam.
        spam = in_spam * 2 * self.n_ham / total
        ham = in_ham * 2 * self.n_spam / total
        f = m_estimate(spam, spam + ham, _M, 0.5)
        weight = abs(2 * f - 1) ** _WEIGHT_POWER
        # The larger class has met more of the rare words that any mail may use, which draws
        # every message towards it. Uncorrected, an excess of spam would cause false positives.
        correction = _IMBALANCE_CORRECTION * (self.n_ham - self.n_spam) / total
        log_odds = math.log(f / (1 - f)) + correction
        return weight * log_odds, weight, float(in_ham == 0)


class _TokenCounts(dict[int, TokenScore]):
    """Takes the place of `TokenScores` to have the kernel look up the counts themselves."""

    def __missing__(self, counts: int) -> TokenScore:
        return *_unpack(counts), 0


class MessageScorer:
    """Scores messages against a table of counts, as `kernel.twin_mail` lays it out.

    For leave-one-out scores of messages that the table counts, `left_out` is (1, 0) if they are
    spam and (0, 1) if they are ham. Each is then scored as if it alone had been unlearnt.
    """

    def __init__(
        self, table: bytes, n_spam: int, n_ham: int, left_out: tuple[int, int] = (0, 0)
    ) -> None:
        n_spam = max(n_spam - left_out[0], 0)
        n_ham = max(n_ham - left_out[1], 0)
        self.n_spam, self.n_ham = n_spam, n_ham
        self._table = table
        self._index = memoryview(loops.index_table(table)).cast("q")
        self._token_scores = TokenScores(n_spam, n_ham, left_out)
        # The slope is zero until both classes have a message, and is at its maximum from about
        # 500 of each.
        harmonic_mean = 2 * n_spam * n_ham / max(n_spam + n_ham, 1)
        self._slope = min(_SLOPE_GROWTH * math.log1p(harmonic_mean), _MAX_SLOPE)

    def verdicts(
        self, messages: list[Ids], cutoffs: Cutoffs, ham_needed: int
    ) -> list[tuple[str, float]]:
        """Give each message's verdict and its probability of being spam."""
        if not (self.n_spam and self.n_ham):
            return [("unsure", 0.5)] * len(messages)
        if self.n_ham < ham_needed:
            cutoffs = math.inf, cutoffs[1]
        return [(verdict(p, *cutoffs), p) for p in self.probabilities(messages)]

    def probabilities(self, messages: list[Ids]) -> list[float]:
        """Give each message's probability of being spam."""
        if not (self.n_spam and self.n_ham):
            return [0.5] * len(messages)
        sums = self._sums([section for ids in messages for section in ids], self._token_scores)
        probabilities = []
        for ids, header, body in zip(messages, sums[::2], sums[1::2], strict=True):
            for_header, for_body = self._coefficients(ids, header, body)
            log_odds = _log_odds(header, for_header) + _log_odds(body, for_body)
            probabilities.append(1 / (1 + math.exp(-log_odds)))
        return probabilities

    def contributions(self, header: list[bytes], body: list[bytes]) -> list[tuple[int, int, float]]:
        """Give each of a message's ids its spam count, ham count and part in the log-odds."""
        ids = b"".join(header), b"".join(body)
        for_header, for_body = self._coefficients(ids, *self._sums([*ids], self._token_scores))
        coefficients = [for_header] * len(header) + [for_body] * len(body)
        counts = self._sums(header + body, _TokenCounts())
        scores = self._sums(header + body, self._token_scores)
        return [
            (int(spam), int(ham), _log_odds(score, pair))
            for (spam, ham, _), score, pair in zip(counts, scores, coefficients, strict=True)
        ]

    def _sums(self, sections: list[bytes], scores: dict[int, TokenScore]) -> list[TokenScore]:
        return loops.sum_evidence(self._table, self._index, sections, scores)

    def _coefficients(
        self, ids: Ids, header: TokenScore, body: TokenScore
    ) -> tuple[Coefficients, Coefficients]:
        """Give what turns the header's sums and the body's into their parts of the log-odds."""
        _, header_weight, header_spam_only = header
        _, body_weight, body_spam_only = body
        # The sections are averaged, but one with less than a token's weight counts for less.
        scale = self._slope / (1 + min(1, header_weight, body_weight))
        per_header_token = _HEADER_WEIGHT / (len(ids[0]) / ID_SIZE + _PSEUDO_TOKENS)
        per_body_token = (1 - _HEADER_WEIGHT) / (len(ids[1]) / ID_SIZE + _PSEUDO_TOKENS)
        share = header_spam_only * per_header_token + body_spam_only * per_body_token
        bonus = self._bonus(share) / share if share else 0.0
        return (
            (scale / (header_weight + _PSEUDO_TOKENS), bonus * per_header_token),
            (scale / (body_weight + _PSEUDO_TOKENS), bonus * per_body_token),
        )

    def _bonus(self, share: float) -> float:
        """Give log-odds for the share of a message's tokens that only spam has held.

        With much spam and a handful of ham, all mail averages out as spam, so the slope is kept
        low. But ham is then mostly tokens never seen, and more of the same spam is not.
        """
        if not 0 < self.n_ham < self.n_spam:
            return 0.0
        excess = share - _SHARE_THRESHOLD - _FEW_HAM_MARGIN / self.n_ham**2
        imbalance = (self.n_spam - self.n_ham) / (self.n_spam + self.n_ham)
        return _MAX_BONUS * imbalance * min(max(excess / _SHARE_RAMP, 0), 1)


def _unpack(counts: int) -> tuple[int, int]:
    """Give how many spam and how many ham have held a token."""
    return divmod(counts, 1 << _COUNT_BITS)


def _log_odds(score: TokenScore, coefficients: Coefficients) -> float:
    weighted_log_odds, _, spam_only = score
    return weighted_log_odds * coefficients[0] + spam_only * coefficients[1]
