"""Generated tables whose classes depend on their columns in known ways."""

import numpy as np
import pandas as pd


def mixed(n, seed=0, shares=(0.55, 0.35, 0.1)):
    """Three classes, each kind of column, gaps, and two columns that only matter together."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n, p=shares)
    left = rng.integers(0, 2, n)
    words = rng.integers(0, 60, (n, 6)) + 12 * y[:, None]
    X = pd.DataFrame(
        {
            "age": np.round(rng.normal(40 + 6 * y, 10)),
            "size": np.where(rng.random(n) < 0.1, np.nan, np.round(rng.lognormal(y / 2), 1)),
            "colour": np.array(["red", "green", "blue", None])[(y + rng.poisson(1.0, n)) % 4],
            "left": np.array(["u", "v"])[left],
            "right": np.array(["u", "v"])[left ^ (rng.random(n) < np.where(y == 0, 0.15, 0.85))],
            "note": [" ".join(f"w{word}" for word in row) for row in words],
        }
    )
    return X, np.array(["low", "mid", "top"], object)[y]


def noise(n, width, n_classes, seed):
    """Numbers, categories and a text, none of which has anything to do with the class."""
    rng = np.random.default_rng(seed)
    columns = {f"n{i}": rng.normal(size=n) for i in range(0, width, 2)}
    columns |= {f"c{i}": rng.choice(list("abcd"), n) for i in range(1, width, 2)}
    columns["note"] = [" ".join(f"w{word}" for word in row) for row in rng.zipf(1.3, (n, 12))]
    return pd.DataFrame(columns), rng.permutation(n) % n_classes


def reviews(n, seed):
    """Texts of twenty words from a long-tailed vocabulary, in which a few lean to each class."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.5
    words = np.exp(rng.uniform(0, np.log(20_000), (n, 20))).astype(int)
    leaning = rng.random((n, 20)) < 0.2
    words = np.where(leaning, words // 2 * 2 + y[:, None], words)
    return [" ".join(f"w{word}" for word in row) for row in words], y


def log_loss(model, X, y):
    right = np.asarray(y)[:, None] == model.classes_
    return -np.log((model.predict_proba(X) * right).sum(axis=1)).mean()
