"""The manual's examples run, its links lead somewhere, and it covers every public name."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

import tallybayes
from tests.export.engines import postgres_server
from tests.manual import api, commands, examples
from tests.servers import serving
from tests.support import ROOT, WEATHER, program, run

OUTER_PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
PAGES = [*OUTER_PAGES, *sorted((ROOT / "docs").glob("*.md"))]
# Two pages need a server: the tests of Spark run that page's examples, on their own cluster.
WITH_EXAMPLES = [
    page
    for page in PAGES
    if re.search("```(python|pycon|console)", page.read_text("utf-8"))
    and page.name not in ("spark.md", "databases.md")
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    shutil.copy(WEATHER, tmp_path)
    line = [sys.executable, examples.__file__, page]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert not result.returncode, result.stdout + result.stderr


def test_lakes_and_the_recipe_for_postgres(tmp_path):
    shutil.copy(WEATHER, tmp_path)
    with postgres_server() as engine:
        engine.run("""
            CREATE TABLE outcomes AS SELECT id, make_date(2024, 5 + id % 3, 1) AS month,
                (ARRAY['basic', 'pro'])[1 + id % 2] AS plan, id % 50 AS tenure,
                (20 + id % 7 / 4.0)::numeric(6, 2) AS monthly_fee, id % 50 < 10 + id % 11 AS churned
            FROM generate_series(1, 600) AS id;
            CREATE TABLE customers AS SELECT id, plan, tenure, monthly_fee FROM outcomes
        """)
        info = engine.connection.info
        address = f"{info.dsn} password={info.password}"
        line = [sys.executable, examples.__file__, ROOT / "docs" / "databases.md"]
        options = {"cwd": tmp_path, "env": os.environ | {"DATABASE_URL": address}}
        result = subprocess.run(line, capture_output=True, text=True, **options)
        assert not result.returncode, result.stdout + result.stderr
        model = tallybayes.load(tmp_path / "churn-2024-07.tally")
        assert model.class_count_.sum() == pytest.approx(0.9 * 400 + 200)
        _, scores = engine.run("SELECT p_false, p_true FROM churn_scores ORDER BY id")
        customers = engine.connection.execute("SELECT * FROM customers ORDER BY id")
        np.testing.assert_allclose(scores, model.predict_proba(customers), rtol=1e-9)


@pytest.fixture
def own_files(tmp_path):
    """A folder of stand-ins for the files that the manual supposes its reader to have."""
    random = np.random.default_rng(0)
    team = random.choice(["billing", "login"], 200)
    texts = [f"Please help with my {name}" + " now" * (i % 3) for i, name in enumerate(team)]
    tickets = pd.DataFrame({"text": [f"{x}, {i}" if i % 4 else x for i, x in enumerate(texts)]})
    tickets.to_csv(tmp_path / "new.csv", index=False)
    tickets.assign(team=team).to_csv(tmp_path / "tickets.csv", index=False)

    payees = {"food": "CORNER SHOP", "home": "WATER BOARD", "travel": "CITY RAIL"}
    category = random.choice(list(payees), 400)
    lines = pd.DataFrame(
        {
            "date": pd.date_range("2025-06-15", periods=400),
            "description": [f"{payees[c]} REF {random.integers(10**5)}" for c in category],
            "amount": random.lognormal(3, 1, 400).round(2),
        }
    )
    lines.assign(category=category)[:200].to_excel(tmp_path / "2025.xlsx", index=False)
    lines[200:].to_csv(tmp_path / "2026.csv", index=False)

    age = random.integers(18, 75, 1000)
    outcome = np.where(random.random(1000) < 8 / age, "bad", "good")
    loans = pd.DataFrame({"age": age, "region": ["north", "south"] * 500, "outcome": outcome})
    loans[:700].to_csv(tmp_path / "past.csv", index=False)
    loans[700:].to_csv(tmp_path / "later.csv", index=False)
    return tmp_path


def run_commands(page, folder):
    """Run a page's commands, and give all its lines of shell. The tests of mail run its own."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / page).read_text("utf-8"))
    shell = "".join(blocks).replace("\\\n", "")
    lines = re.findall(r"(?m)^tallybayes (?!mail|serve)(.*)", shell)
    assert len(lines) >= 3
    for line in lines:
        run(*shlex.split(line, comments=True), cwd=folder)
    return shell


def test_the_commands_for_text(own_files):
    run_commands("docs/text.md", own_files)


def test_the_readme_s_jobs(own_files):
    shell = run_commands("README.md", own_files)
    lines = pd.read_excel(own_files / "categorised.xlsx", engine="openpyxl")
    is_rail = lines["description"].str.startswith("CITY RAIL")
    assert ((lines["class_1"] == "travel") == is_rail).all()
    assert lines["prediction"].notna().mean() > 0.9

    model = re.search(r"(?m)^tallybayes serve (\S+)", shell)[1]
    with serving("serve", own_files / model, "--port", 0) as server:
        request = re.search("(?m)^curl (.*)", shell)[1].replace("127.0.0.1:8000", server.place)
        curl = [program("curl"), "--noproxy", "127.0.0.1", *shlex.split(request)]
        answer = subprocess.run(curl, capture_output=True, check=True).stdout
    assert json.loads(answer)["rows"][0]["prediction"] == "login"


def test_a_wrong_example_is_noticed():
    with pytest.raises(AssertionError):
        examples.run_console("$ echo one\ntwo\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    links = [f"({page.relative_to(ROOT).as_posix()})" for page in others]
    assert [link for link in links if link not in readme.read_text("utf-8")] == []


@pytest.mark.parametrize("reference", [api, commands], ids=["api", "commands"])
def test_the_generated_reference_is_current(reference):
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run `make reference`"


def test_the_api_reference_has_every_public_name():
    names = [*tallybayes.__all__]
    for module in ("mail", "optimality", "plot", "report", "spark"):
        names += import_module(f"tallybayes.{module}").__all__
    own = (
        vars(c) for c in tallybayes.NaiveBayesCV.__mro__ if c.__module__.startswith("tallybayes")
    )
    names += [name for members in own for name in members if not re.match("_|set_", name)]
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", reference)] == []
