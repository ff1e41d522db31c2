"""Scorecards of six bins beside optbinning's, on four tables of credit and churn."""

import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import split_rows, split_table
from benchmarks.data import locate
from benchmarks.environments import programs_of
from benchmarks.practical import read
from benchmarks.timing import best_times, one_thread, report, speedup
from tallybayes import NaiveBayesCV, TallybayesWarning

OPTBINNING = "optbinning==1.0.0"
TABLES = ("attrition", "churn_telco", "credit_default", "lending_club")


def card_loss(task):
    """The log-loss of the card's own whole points, and not of the model behind them."""
    X, y, test, truth = task
    card = NaiveBayesCV(bins=6, pairs=0).fit(X, y).scorecard()
    against = np.log(card.odds) + (card.score(test) - card.points) * np.log(2) / card.pdo
    return np.logaddexp(0, np.where(truth == card.positive, against, -against)).mean()


def optbinning(name, n_rows):
    python = programs_of("optbinning", OPTBINNING) / "python"
    worker, table = Path(__file__).with_name("optbinning_worker.py"), f"practical/{name}.csv.gz"
    with tempfile.TemporaryDirectory() as folder:
        rows, (train, test) = Path(folder, "split.npz"), split_rows(n_rows, 0)
        np.savez(rows, train=train, test=test)
        printed = subprocess.check_output([python, "-W", "ignore", worker, locate(table), rows])
    return [*map(float, printed.split()[-2:])]


def main():
    one_thread()
    warnings.simplefilter("ignore", TallybayesWarning)
    ratios, times = [], []
    for name in TABLES:
        table = read(name)
        task = split_table(table, 0)
        loss, [seconds] = card_loss(task), best_times(partial(card_loss, task), repeat=2)
        peer_loss, peer_seconds = optbinning(name, len(table))
        ratios.append(loss / peer_loss)
        times.append((seconds, peer_seconds))
        detail = f"optbinning {peer_loss:.4f}, in {peer_seconds / seconds:.1f} times as long"
        report(f"  {name}: log-loss", loss, detail, unit="")
    report("Log-loss over optbinning's, on average", np.mean(ratios), unit="")
    speedup("Fit and score, against optbinning", *np.sum(times, axis=0))


if __name__ == "__main__":
    main()
