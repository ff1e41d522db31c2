"""Print optbinning's log-loss and CPU time on one split of a table. Runs in its own environment."""

import sys
import time

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

if __name__ == "__main__":
    table, split = pd.read_csv(sys.argv[1]), np.load(sys.argv[2])
    X, y = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]
    categories = list(X.select_dtypes(exclude="number"))
    X = X.astype(dict.fromkeys(categories, object))
    train, test, times = split["train"], split["test"], []
    for _ in range(2):
        start = time.process_time()
        bins = BinningProcess(list(X), max_n_bins=6, categorical_variables=categories)
        card = Scorecard(bins, LogisticRegression(max_iter=1000)).fit(X.iloc[train], y[train])
        probabilities = card.predict_proba(X.iloc[test])
        times.append(time.process_time() - start)
    print(log_loss(y[test], probabilities), min(times))
