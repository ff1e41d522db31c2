"""An audit's findings as sentences."""

from tallybayes.display import counted, printable
from tallybayes.evaluation.metrics import LEAST_PROBABILITY
from tallybayes.optimality.measurements import BASELINE, PLAIN, TUNED, Gain, Measurements

DEPENDENCE = "Are the columns dependent?"
ACCURACY = "Does it cost accuracy?"
CALIBRATION = "Can the probabilities be trusted?"
ADVICE = "What next?"

_UNPROVED = "this does not prove optimality"
_TUNING = "tallybayes train, or NaiveBayesCV"
_MOSTLY = 0.9
_LEAST_SHOWN = 0.0001  # A smaller bound would be written as zero.


def advice(audit: Measurements) -> str:
    """The recommendation and its grounds, in one sentence."""
    gains = {gain.model: gain for gain in audit.gains if gain.over != BASELINE}
    if audit.recommendation == "plain":
        return (
            "The plain model is enough: neither tuning nor another learner did materially better."
        )
    if audit.recommendation == "tuned":
        return (
            f"Use the tuned model ({_TUNING}): {_lead(gains[TUNED], audit)}, and no other learner "
            "was shown to be materially better."
        )
    if audit.recommendation == "other":
        gain = gains[audit.best_model]
        return f"A {gain.model} does materially better than naive Bayes: {_lead(gain, audit)}."
    if audit.beats_baseline:
        return (
            f"More rows are needed to choose a model: {model_name(audit.best_model)} did best, but "
            f"on {counted(audit.n_rows, 'row')} that may be chance."
        )
    return (
        "No model beats the baseline, which ignores the columns, by a clear margin: get more rows, "
        "or columns that are more informative about the class."
    )


def _lead(gain: Gain, audit: Measurements) -> str:
    """Word a gain by its log-loss, and by accuracy or else AUC if that is beyond chance."""
    share = gain.log_loss / log_loss_of(gain.over, audit)
    leads = [f"its log-loss is {share:.0%} lower"] if share > 0 else []
    if gain.accuracy_interval[0] > 0:
        leads.append(f"its accuracy is {_points(gain.accuracy)} higher")
    elif gain.auc_interval[0] > 0:
        leads.append(f"its AUC is {gain.auc:.3f} higher")
    return f"{' and '.join(leads)} than {model_name(gain.over)}'s"


def log_loss_of(model: str, audit: Measurements) -> float:
    """A model's log-loss, to divide by, so never quite zero."""
    [loss] = [each.log_loss for each in audit.models if each.model == model]
    return max(loss, LEAST_PROBABILITY)


def model_name(model: str | None) -> str:
    return f"the {model} model" if model in (PLAIN, TUNED) else f"the {model}"


def explanation(audit: Measurements) -> str:
    """How dependent the columns are, and how often the plain model decides well regardless."""
    sentences = []
    found = [each for each in audit.dependence if each.significant]
    if found:
        worst = pair_name(found[0].first, found[0].second)
        sentences.append(
            f"Within a class, the columns are dependent in {len(found):,} of "
            f"{counted(len(audit.dependence), 'pair')}, most of all {worst}."
        )
    elif audit.dependence:
        sentences.append("No two columns are dependent within a class, as far as these rows show.")
    if audit.best_model == PLAIN:
        return " ".join(sentences)
    agreement = (
        f"decides as {model_name(audit.best_model)} does on {audit.plain_agreement:.1%} of rows"
    )
    if audit.recommendation in ("tuned", "other") and audit.plain_agreement >= _MOSTLY:
        sentences.append(
            f"Though its probabilities are off, the plain model still {agreement}: a decision "
            "needs only the largest estimate to be on the right class (known as Condition 2)."
        )
    else:
        sentences.append(f"The plain model {agreement}.")
    return " ".join(sentences)


def verdict(audit: Measurements) -> str:
    """What the bounds say, if they say anything."""
    low, high = audit.excess_error_interval
    if audit.verdict == "optimal":
        return (
            f"For accuracy, the {audit.audited} model is optimal: no classifier on these columns "
            f"would gain more than {_points(max(high, _LEAST_SHOWN))}."
        )
    if audit.verdict == "not optimal":
        return (
            f"For accuracy, the {audit.audited} model is not optimal: the best possible classifier "
            f"would gain at least {_points(low)}."
        )
    return ""


def answers(audit: Measurements) -> dict[str, str]:
    return {
        DEPENDENCE: _dependence(audit),
        ACCURACY: _accuracy(audit),
        CALIBRATION: audit.calibration_counts.answer,
        ADVICE: _next_steps(audit),
    }


def in_points(share: float) -> str:
    """Write a share in points, with a second decimal where one would hide it."""
    decimals = 2 if 0 < abs(share) < 0.001 else 1
    return f"{100 * share:z.{decimals}f}"


def _points(share: float) -> str:
    return f"{in_points(share)} points"


def pair_name(first: object, second: object) -> str:
    names = (f"column {n}" if isinstance(n, int) else printable(n, 40) for n in (first, second))
    return " × ".join(names)


def _tolerance(audit: Measurements) -> str:
    return counted(round(100 * audit.tolerance, 9), "point")


def _dependence(audit: Measurements) -> str:
    if not audit.dependence:
        return "There are no two columns to compare."
    pairs = counted(len(audit.dependence), "pair")
    found = [each for each in audit.dependence if each.significant]
    if not found:
        return f"Not that these rows show: in {pairs}, none is dependent beyond chance."
    worst = pair_name(found[0].first, found[0].second)
    return (
        f"Yes, in {len(found):,} of {pairs}; most of all {worst}. "
        "That breaks the model's assumption, but need not cost accuracy."
    )


def _accuracy(audit: Measurements) -> str:
    (low, high), gain = audit.excess_error_interval, audit.challenger_gain
    at_least, at_most = audit.challenger_gain_interval
    if audit.verdict == "optimal":
        return (
            f"No. The model is optimal to within {_tolerance(audit)}: with 95% confidence, no "
            f"classifier on these columns would gain more than {_points(max(high, _LEAST_SHOWN))}."
        )
    if audit.verdict == "not optimal":
        return (
            f"Yes. A {audit.challenger} gained {_points(gain)}. The best possible classifier "
            f"would gain between {in_points(low)} and {_points(high)}."
        )
    conclusion = "the gain is real, but may be small" if at_least > 0 else _UNPROVED
    if gain >= 0:
        lead = f"gained {_points(gain)}, and at most {in_points(at_most)}"
    elif at_most > 0:
        lead = f"lost {_points(-gain)}, and would gain at most {in_points(at_most)}"
    else:
        lead = f"lost {_points(-gain)}, and at least {in_points(-at_most)}"
    return (
        f"A {audit.challenger} {lead}; {conclusion}. There are {audit.reason} "
        f"to tell whether the best possible classifier is within {_tolerance(audit)}."
    )


def _next_steps(audit: Measurements) -> str:
    steps = [advice(audit)]
    if audit.suggested_pairs_gain:
        pairs = ", ".join(pair_name(*pair) for pair in audit.suggested_pairs)
        noun = "pairs" if len(audit.suggested_pairs) > 1 else "pair"
        steps.append(
            f"To mend the {audit.audited} model by hand, add the {noun} {pairs}, which "
            f"gained {_points(audit.suggested_pairs_gain)} on these rows."
        )
    return " ".join(steps)
