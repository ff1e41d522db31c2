"""Print CN2's count of right answers on each split of a job. Runs in Orange's environment."""

import sys

import numpy as np
from Orange.classification import CN2Learner
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table


def main(path: str) -> None:
    job = np.load(path)
    *attributes, target = (
        DiscreteVariable(f"c{j}", tuple(map(str, range(k)))) if k else ContinuousVariable(f"c{j}")
        for j, k in enumerate(job["levels"])
    )
    X, y = job["matrix"][:, :-1], job["matrix"][:, -1]
    table = Table.from_numpy(Domain(attributes, target), X, y)
    for train, test in zip(job["trains"], job["tests"], strict=True):
        predicted = CN2Learner()(table[train])(table[test])
        print(int((predicted == y[test]).sum()), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
