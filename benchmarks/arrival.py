"""Rows as they arrive: in groups, and over time. Log-loss beside LightGBM and logistic regression.

Name groups or time to run only that. Every model has its defaults, and is told nothing of either.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.accuracy import scores
from benchmarks.practical import DATES, FiveFoldLightGBM, read
from benchmarks.timing import chosen, one_thread, report
from tallybayes import NaiveBayesCV

GROUPED = "churn_telco", "nass_injury", "shoppers", "telescope"
DATED = "flights", "hotel_children"
CUSTOMERS, MOST_ORDERS = 1000, 8
CUTS = 0.4, 0.55, 0.7, 0.85


def logistic_regression():
    def as_numbers(X):
        return X.assign(**{name: X[name].astype("int64") for name in X.select_dtypes("datetime")})

    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    regression = LogisticRegressionCV(Cs=5, scoring="neg_log_loss", max_iter=300)
    return make_pipeline(FunctionTransformer(as_numbers), columns, regression)


MODELS = {
    "tuned": NaiveBayesCV,
    "five-fold LightGBM": FiveFoldLightGBM,
    "logistic regression": logistic_regression,
}


def task(train, test):
    return train.iloc[:, :-1], train.iloc[:, -1], test.iloc[:, :-1], test.iloc[:, -1]


def with_amounts(rows, random):
    amounts = pd.Series(random.lognormal(3, 1, len(rows)).round(2), rows.index, name="amount")
    return pd.concat([amounts, rows], axis=1)


def groups():
    """Each row becomes a customer with several orders, and the test is on other customers."""
    losses = {name: [] for name in ["tuned, on one row each", *MODELS]}
    for name in GROUPED:
        random = np.random.default_rng(0)
        rows = read(name).drop_duplicates().sample(frac=1, random_state=0)
        known, new = rows[:CUSTOMERS], with_amounts(rows[CUSTOMERS:], random)
        orders = known.iloc[
            np.repeat(range(CUSTOMERS), random.integers(MOST_ORDERS, size=CUSTOMERS) + 1)
        ]
        orders = with_amounts(orders.reset_index(drop=True), random)
        once = scores(NaiveBayesCV(), task(with_amounts(known, random), new))[1]
        losses["tuned, on one row each"].append(once)
        for model, make in MODELS.items():
            losses[model].append(scores(make(), task(orders, new))[1])
    for model, each in losses.items():
        report(f"New customers: {model}", np.mean(each), str(np.round(each, 3)), unit="")


def time():
    """Each table is cut at several dates, and the test is on all that follows."""
    for name in DATED:
        (date,) = DATES[name]
        rows = read(name).sort_values(date, kind="stable")
        tasks = []
        for cut in CUTS:
            is_past = rows[date] <= rows[date].iloc[int(cut * len(rows))]
            tasks.append(task(rows[is_past], rows[~is_past]))
        undated = np.array([scores(NaiveBayesCV(kinds={date: "ignore"}), t)[1] for t in tasks])
        report(f"{name}, later rows: tuned, date ignored", undated.mean(), unit="")
        for model, make in MODELS.items():
            losses = np.array([scores(make(), each)[1] for each in tasks])
            ratios = f"over the date ignored: {np.round(losses / undated, 3)}"
            report(f"  {model}", losses.mean(), ratios, unit="")


def main():
    one_thread()
    warnings.simplefilter("ignore")
    for part in chosen(groups, time):
        part()


if __name__ == "__main__":
    main()
