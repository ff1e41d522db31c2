"""The recorded models, the rows that they learnt, and what is asked of each."""

from typing import NamedTuple

import pyarrow.csv
from scipy import sparse
from sklearn.base import clone

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, Pair, ProductClassifier, Text, merge
from tests.released.recordings import RELEASED

# Parts of rows.csv. The later rows bring a new class, and the test rows unseen values,
# though no date outside the range of those learnt.
TRAINING, UNLEARNT, LATER, TEST = slice(0, 240), slice(200, 240), slice(240, 270), slice(270, 276)

CATEGORIES = ["colour", "member", "left", "right"]
NUMBERS = ["age", "height"]
TIMES = ["joined", "seen"]
TABLE = CATEGORIES + NUMBERS + TIMES
KINDS = dict.fromkeys(CATEGORIES, "categorical") | dict.fromkeys(NUMBERS + TIMES, "numeric")
NOTE = ["note"]
SPARSE = ["count0", "count1", "count2", "count3", "count4"]


class Case(NamedTuple):
    columns: list
    estimator: object
    target: str = "plan"
    unlabelled: slice | None = None
    decay: float = 1.0

    def rows(self, part):
        options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
        table = pyarrow.csv.read_csv(RELEASED / "rows.csv", convert_options=options)[part]
        X, y = table.select(self.columns), table[self.target].to_pylist()
        if self.columns == SPARSE:
            X = sparse.csr_array([list(row.values()) for row in X.to_pylist()])
        return X, y

    def test_rows(self):
        return self.rows(TEST)[0]

    def fit(self, estimator=None):
        model = clone(self.estimator) if estimator is None else estimator
        more = {"unlabelled": self.rows(self.unlabelled)[0]} if self.unlabelled else {}
        model.fit(*self.rows(TRAINING), **more)
        if self.decay < 1:
            model.decay(self.decay)
        return model


def categorical(**parameters):
    return Case(CATEGORIES, NaiveBayes(kinds="categorical", **parameters))


def numeric(**options):
    return Case(NUMBERS, NaiveBayes(kinds=Numeric(**options)))


def dates(**options):
    return Case(TIMES, NaiveBayes(kinds=Numeric(**options)))


def text(**options):
    return Case(NOTE, NaiveBayes(kinds=Text(**options)))


PLAIN = {
    "categorical": categorical(),
    "unsmoothed": categorical(m=0, priors="uniform"),
    "pooled": categorical(m=3, p="pooled"),
    "given-p": categorical(m=2, p={"colour": {"red": 0.5, "mauve": 0.1}}),
    "numeric-soft": numeric(),
    "numeric-blended": numeric(bins=12, smoothing=0.2, gaussian=0.5),
    "numeric-width": numeric(bins=5, strategy="width"),
    "numeric-quantile": numeric(strategy="quantile"),
    "dates": Case(TIMES, NaiveBayes(kinds="numeric")),
    "gaussian": Case(NUMBERS, NaiveBayes(kinds="gaussian")),
    "missing-value": Case(TABLE, NaiveBayes(kinds=KINDS | {"age": "gaussian"}, missing="value")),
    "boolean-labels": Case(
        ["colour", "age"],
        NaiveBayes(
            kinds={"colour": "categorical", "age": "ignore"}, priors={False: 0.9, True: 0.1}
        ),
        target="left",
    ),
    "pairs": Case(
        TABLE,
        NaiveBayes(
            kinds=KINDS,
            pairs=[
                ("left", "right"),
                ("age", "height"),
                Pair("colour", "age", None, (30, 50), 0.5),
            ],
            column_weights={"colour": 0.5, "seen": 0},
            class_bias={"gold": 0.25},
        ),
    ),
    "text": Case(NOTE, NaiveBayes(kinds="text", priors="words")),
    "text-pruned": text(alpha=0.5, min_count=3, drop_top=2),
    "text-bigrams": text(ngrams=2, counts="binary", digits=True),
    "text-complement": text(counts="log", complement=True),
    "text-positional": text(positional=True),
    "sparse": Case(SPARSE, NaiveBayes(kinds="text")),
    # From format 2 on.
    "classes-p": Case(TABLE, NaiveBayes(kinds=KINDS, m=4, p="classes", missing="blank")),
    "numeric-probit": numeric(strategy="probit", smoothing=0.3),
    "monotone": Case(
        NUMBERS,
        NaiveBayes(
            kinds={"age": Numeric(monotone="increasing"), "height": Numeric(monotone="decreasing")}
        ),
        target="right",
    ),
    "weekday": dates(weekday=True),
    "time-of-day": Case(["seen"], NaiveBayes(kinds=Numeric(time_of_day=0.7))),
    "time-of-year": dates(time_of_year=0.4),
    "codes": Case(["member", "age"], NaiveBayes(kinds=Numeric(codes=0.6))),
    "whole-number-labels": Case(["colour"], NaiveBayes(kinds="categorical"), target="member"),
    "smoothed-pair": Case(
        NUMBERS,
        NaiveBayes(
            kinds="numeric",
            pairs=[Pair("age", "height", (30, 40, 50), (1.6, 1.7), 0.8, smoothing=0.3, alpha=2)],
        ),
    ),
    "text-symbols": text(symbols=True, digits=True),
    "text-bigram-view": text(bigrams=True),
    "text-openings": text(openings=True),
    "text-characters": text(characters=(2, 4), counts="binary"),
    "text-token-weights": text(
        bigrams=True,
        characters=3,
        counts="log",
        token_weights=((1, 0.5, 0.8, 0.2), (0.3, 0.6, 1.2, 0.1), (0.2, 0.1, 0.4, 0.3)),
        unit=2,
    ),
    "unlabelled": Case(NOTE, NaiveBayes(kinds="text"), unlabelled=LATER),
    "decayed": Case(
        TABLE + NOTE,
        NaiveBayes(kinds=KINDS | {"height": "gaussian", "note": "text"}, pairs=[("left", "right")]),
        decay=0.3,
    ),
}
TUNED = {
    "tuned-table": Case(TABLE, NaiveBayesCV()),
    "tuned-gaussian": Case(NUMBERS, NaiveBayesCV(kinds="gaussian", pairs=0)),
    "tuned-text": Case(NOTE, NaiveBayesCV(kinds="text")),
    "tuned-mixed": Case(
        ["colour", "age", "height", "note"],
        NaiveBayesCV(
            kinds={"age": Numeric(bins=4, strategy="quantile"), "note": Text(digits=True)},
            pairs=[Pair("colour", "age")],
            missing="value",
        ),
    ),
    "tuned-sparse": Case(SPARSE, NaiveBayesCV()),
    # From format 2 on.
    "tuned-views": Case(
        ["member", "seen", "joined"],
        NaiveBayesCV(kinds={"member": Numeric(codes=True), "joined": Numeric(weekday=True)}),
    ),
    "tuned-unlabelled": Case(NOTE, NaiveBayesCV(kinds="text"), unlabelled=LATER),
    "tuned-decayed": Case(["colour", "age", "note"], NaiveBayesCV(), decay=0.5),
}
CASES = PLAIN | TUNED
# Those whose counts are of the training rows and nothing else.
MODELS = {name: case for name, case in CASES.items() if not case.unlabelled and case.decay == 1}
PRODUCT = Case(
    NUMBERS,
    ProductClassifier(
        [
            ("age", NaiveBayes(kinds={"age": Numeric(bins=4), "height": "ignore"})),
            ("height", NaiveBayes(kinds={"age": "ignore", "height": "gaussian"})),
        ],
        shared_prior=True,
    ),
)


def predictions(model, case):
    X = case.test_rows()
    return {
        "classes": model.classes_.tolist(),
        "predict": model.predict(X).tolist(),
        "predict_proba": model.predict_proba(X).tolist(),
        "predict_joint_log_proba": model.predict_joint_log_proba(X).tolist(),
    }


def updates(model, case):
    """The probabilities after merging, then unlearning, then learning. This changes `model`."""
    X = case.test_rows()
    found = {"merged": merge(model, model).predict_proba(X).tolist()}
    old_rows, old_labels = case.rows(UNLEARNT)
    model.unlearn(old_rows, old_labels, sample_weight=[case.decay] * len(old_labels))
    found["unlearnt"] = model.predict_proba(X).tolist()
    found["learnt"] = model.partial_fit(*case.rows(LATER)).predict_proba(X).tolist()
    return found
