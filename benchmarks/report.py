"""How far the default report's "Try it" strays from the model, for leaving out rare values.

The page's own script scores the rows, in Chromium.
"""

import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.data import locate
from benchmarks.timing import report
from tallybayes import NaiveBayesCV, TallybayesWarning
from tallybayes.report import write

_SETS = {
    "text/sms-spam.jsonl.xz": "label",
    "short-text/mr.jsonl.xz": "label",
    "short-text/trec.jsonl.xz": "label",
    "practical/churn_telco.csv.gz": None,
}
_TEST_ROWS = 500
_SCORE_EACH = """rows => rows.map(cells => {
  for (const label of document.querySelectorAll("#fields .field > label:first-child")) {
    const input = label.control, cell = cells[label.textContent] ?? "";
    input.value = [...(input.options ?? [])].find(o => o.text === cell)?.value ?? cell;
    const blank = label.parentElement.querySelector("[type=checkbox]");
    if (blank) blank.checked = cell === "";
  }
  document.getElementById("fields").dispatchEvent(new Event("input"));
  const chances = [...document.querySelectorAll("#chances li")];
  return Object.fromEntries(chances.map(li => [li.dataset.class, Number(li.dataset.probability)]));
})"""


def split(name, target):
    path = locate(name)
    rows = pd.read_json(path, lines=True)[["text", target]] if target else pd.read_csv(path)
    rows = rows.sample(frac=1, random_state=0)
    X, y = rows.iloc[:, :-1], rows.iloc[:, -1].astype(str)
    return X[_TEST_ROWS:], y[_TEST_ROWS:], X[:_TEST_ROWS], y[:_TEST_ROWS]


def on_page(browser, model, X):
    with tempfile.TemporaryDirectory() as folder:
        write(model, path := Path(folder, "page.html"))
        page = browser.new_page()
        page.goto(path.as_uri())
        page.locator("textarea:disabled").first.wait_for(state="detached")
        rows = [
            {k: str(v) for k, v in row.items() if not pd.isna(v)} for row in X.to_dict("records")
        ]
        return pd.DataFrame(page.evaluate(_SCORE_EACH, rows))[model.classes_].to_numpy()


def main():
    warnings.simplefilter("ignore", TallybayesWarning)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, target in _SETS.items():
            X, y, X_test, y_test = split(name, target)
            model = NaiveBayesCV().fit(X, y)
            exact, shown = model.predict_proba(X_test), on_page(browser, model, X_test)
            right = [np.mean(model.classes_[p.argmax(axis=1)] == y_test) for p in (exact, shown)]
            distance = np.abs(exact - shown).max(axis=1).mean()
            report(
                f"{name}, same answer",
                100 * float(np.mean(exact.argmax(axis=1) == shown.argmax(axis=1))),
                f"{100 * distance:.1f} points apart; {right[0]:.1%} right against {right[1]:.1%}",
                unit="%",
            )


if __name__ == "__main__":
    main()
