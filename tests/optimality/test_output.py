"""The audit command, and the audit as text and in notebooks."""

import dataclasses
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.coverage import concept
from tallybayes import NaiveBayes
from tallybayes.cli.commands import audit as audit_command
from tallybayes.errors import InputError
from tallybayes.optimality import Audit, audit, audit_distribution, sentences
from tests.support import WEATHER, run


@pytest.fixture(scope="module")
def table():
    X, y = concept(lambda x: x[0] != x[1], 3).draw(2000, np.random.default_rng(0))
    return pd.DataFrame(np.where(X, "on", "off"), columns=list("abc")).assign(lit=y)


@pytest.fixture
def path(table, tmp_path):
    table.to_csv(tmp_path / "lamp.csv", index=False)
    return tmp_path / "lamp.csv"


@pytest.fixture(scope="module")
def result(table):
    return audit(table.drop(columns="lit"), table["lit"])


def command(*arguments):
    """Run the command in this process, which saves importing scikit-learn again."""
    words = [*map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(audit_command.audit, words, catch_exceptions=False).stdout)


def test_the_command_prints_the_librarys_answers(path, result):
    printed = run("audit", "-", "--target", "lit", input=path.read_text("utf-8")).stdout
    assert printed == f"{result}\n"
    assert printed.startswith("Advice: tuned\n  Use the tuned model")
    assert "Verdict" not in printed
    detailed = run("audit", path, "-t", "lit", "--details").stdout
    assert detailed.startswith(printed)
    assert "Verdict: not optimal, on 2,000 rows with 8 combinations of 3" in detailed


def test_json_has_the_python_attributes(path, result):
    found = command(path, "-t", "lit")
    assert list(found) == [field.name for field in dataclasses.fields(Audit)]
    assert found["excess_error_interval"] == list(result.excess_error_interval)
    assert found["suggested_pairs"] == [["a", "b"]]
    assert found["worst_combinations"][0] == vars(result.worst_combinations[0])


@pytest.mark.parametrize("flags", [["--tuned"], ["--pair", "a", "b"], ["--tolerance", "0.7"]])
def test_flags_choose_what_is_audited(path, flags):
    assert command(path, "-t", "lit", *flags)["verdict"] == "optimal"


def test_a_saved_model_lends_its_settings(path, table, tmp_path):
    model = NaiveBayes(pairs=[("a", "b")]).fit(table[["a", "b"]], table["lit"])
    model.save(tmp_path / "lamp.tally")
    found = command(path, "--model", tmp_path / "lamp.tally", "-t", "lit")
    assert (found["verdict"], found["columns"]) == ("optimal", ["a", "b"])


def test_a_table_of_counts(table, tmp_path):
    table.value_counts().reset_index().to_csv(tmp_path / "counts.csv", index=False)
    found = command(tmp_path / "counts.csv", "-t", "lit", "--weight", "count")
    assert (found["verdict"], found["n_rows"]) == ("not optimal", 2000)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --target one of 'outlook'"),
        (["-t", "plya"], "plya"),
        (["-t", "play", "--tuned", "--plain"], "clash"),
        (["-t", "play", "--pairs", "3"], "Add --tuned"),
        (["--model", "any.tally", "--m", "1"], "--m clashes"),
    ],
)
def test_mistakes_are_named(flags, message):
    with pytest.raises(InputError, match=message):
        command(WEATHER, *flags)


def test_a_mistake_gets_no_traceback():
    assert "0.01" in run("audit", WEATHER, "-t", "play", "--tolerance", "5", status=1).stderr


@pytest.mark.parametrize(
    ("gain", "interval", "sentence"),
    [
        (0.006, (-0.02, 0.033), "A forest gained 0.6 points, and at most 3.3; this does not prove"),
        (0.02, (0.005, 0.035), "A forest gained 2.0 points, and at most 3.5; the gain is real"),
        (-0.006, (-0.03, 0.02), "A forest lost 0.6 points, and would gain at most 2.0; this"),
        (-0.03, (-0.04, -0.02), "A forest lost 3.0 points, and at least 2.0; this does not"),
    ],
)
def test_an_undecided_audit_leads_with_the_challenger(result, gain, interval, sentence):
    undecided = dataclasses.replace(
        result,
        verdict="undecided",
        reason="too few rows",
        challenger="forest",
        challenger_gain=gain,
        challenger_gain_interval=interval,
    )
    assert sentences.answers(undecided)[sentences.ACCURACY].startswith(sentence)


def test_users_text_stays_text(table):
    X = table.drop(columns="lit").replace({"on": "<i>&", "off": "\x1b[2J"})
    X.columns = ["<b>$a$", "b\x07", "c"]
    X["<u>"] = None
    result = audit(X, np.where(table["lit"], "<em>", "</td>"))

    page = ElementTree.fromstring(result._repr_html_())
    layout = {"div", "p", "details", "summary", "table", "thead", "tbody", "tr", "th", "td"}
    assert {element.tag for element in page.iter()} == layout
    assert "mathjax_ignore" in page.get("class")
    for shown in ("".join(page.itertext()), result.details()):
        assert all(text in shown for text in ("<b>$a$", "<i>&", "<em>", "</td>", "<u>", r"\x1b"))
        assert shown.replace("\n", "").isprintable()


def test_counterexamples_are_safe_to_print():
    joint = {(0, 0, "\x1b"): 3, (0, 1, "b"): 9, (1, 0, "b"): 9, (1, 1, "\x1b"): 1}
    shown = str(audit_distribution(joint))
    assert r"\x1b" in shown
    assert "\x1b" not in shown


@pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")
def test_a_gain_over_a_model_with_no_loss_is_put_in_words():
    X = [[i % 2] * 12 for i in range(400)]
    printed = str(audit(X, [row[0] for row in X]))
    assert "none to save" in printed or "over twice the loss" in printed
    assert not re.search(r"\d{4}\.\d ±", printed)
