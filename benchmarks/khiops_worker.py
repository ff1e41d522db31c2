"""Print Khiops's accuracy and CPU time on one split of a table. Runs in Khiops's environment."""

import os
import sys

import numpy as np
import pandas as pd
from khiops.sklearn import KhiopsClassifier


def cpu_time() -> float:
    """Khiops works in child processes, so theirs counts too."""
    return sum(os.times()[:4])


if __name__ == "__main__":
    table, split = pd.read_csv(sys.argv[1]), np.load(sys.argv[2])
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    train, test = split["train"], split["test"]
    start = cpu_time()
    model = KhiopsClassifier().fit(X.iloc[train], y.iloc[train])
    probabilities = model.predict_proba(X.iloc[test])
    seconds = cpu_time() - start
    print(100 * np.mean(model.classes_[probabilities.argmax(axis=1)] == y.iloc[test]), seconds)
