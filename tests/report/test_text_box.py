"""The page scores a reader's text as Python does."""

import json
import lzma
import random
import sys
import unicodedata

import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Text
from tallybayes.inspection.odds import factor
from tallybayes.report import word_tables
from tests.encoder.toy import tickets, write_encoder
from tests.kinds.test_vector import draw
from tests.report.pages import chances, enter, expected
from tests.support import shared_data

WORDS = (
    "cheap Pills 12 0800123456 a1b22 , !! ' - $5 Straße İLAÇ ılık ΚΑΦΈΣ καφές ǅ ﬁn ½ ㍿ Ｆｕｌｌ "
    "免费领取 奖 ｶﾞ がぎ ภาษาไทย किताब 한국 😀 👩\u200d🔬 ❤\ufe0f __proto__ #2 ≠ ™ "
    "e\u0301 a\u0302\u0323 \u1112\u1161\u11ab =\u0338 \u0301 ch\u200beap "
    # These gained a case or a decomposition in Unicode 15 and 16, so a browser may know better.
    "\U0001e030 \ua7cb \U0001ccd6 \U00010d50"
)
PIECES = [*WORDS.split(), *"     \n\t\xa0\u3000\x00\ufffd\U000f0000\U00050000"]
OPTIONS = [
    Text(),
    Text(ngrams=3, digits=True, counts="binary", min_count=2, drop_top=3),
    Text(counts="log", complement=True, alpha=0.1),
    Text(positional=True),
    Text(
        symbols=True, bigrams=True, openings=True, characters=(1, 3, 5), counts="log", digits=True
    ),
    Text(bigrams=True, characters=(2,), min_count=2),
]
SCORE_EACH = """texts => texts.map(text => {
  const box = document.querySelector("textarea");
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  const rows = [...document.querySelectorAll("#chances li")];
  return Object.fromEntries(rows.map(li => [li.dataset.class, Number(li.dataset.probability)]));
})"""


def assert_scores_as_python(page, model, texts):
    enter(page, {})
    (column,) = model.kinds_
    for text, shown in zip(texts, page.evaluate(SCORE_EACH, texts), strict=True):
        assert shown == expected(model, {column: text}), ascii(text)


def generated(n, seed):
    draw = random.Random(seed)
    return ["".join(draw.choices(PIECES, k=draw.randint(1, 12))) for _ in range(n)]


def test_the_box_shows_the_probabilities_and_the_words(visit, D):
    page = visit(NaiveBayes().fit(*D))
    page.get_by_role("textbox").fill("Cheap zebra")
    assert chances(page)["spam"] == pytest.approx(16 / 19, abs=1e-12)
    # For ham, the rarer class, cheap is 1/6 against 4/9.
    assert page.locator("#steps tr").last.inner_text().split() == ["cheap", "÷2.7", "15.8%"]


@pytest.mark.parametrize("kind", OPTIONS, ids=repr)
def test_generated_text_scores_as_in_python(visit, kind):
    texts = generated(300, seed=0)
    model = NaiveBayes(kinds=kind, column_weights={"text": 0.3}).fit(texts, list("ABC") * 100)
    assert_scores_as_python(visit(model), model, [*texts[:50], *generated(100, seed=1), "", " "])


def test_every_character_that_folds_or_joins_scores_as_in_python(visit):
    every = map(chr, range(sys.maxunicode + 1))
    special = [c for c in every if unicodedata.decomposition(c) or c.casefold() != c]
    special += [chr(code) for code in range(0x300, 0x2100) if unicodedata.combining(chr(code))]
    random.Random(0).shuffle(special)
    texts = ["".join(special[i : i + 40]) for i in range(0, len(special), 40)]
    kind = Text(symbols=True, characters=(2,))
    model = NaiveBayes(kinds=kind, column_weights={"text": 0.02}).fit(
        texts, [i % 2 for i in range(len(texts))]
    )
    decomposed = [unicodedata.normalize("NFD", text) for text in texts]
    assert_scores_as_python(visit(model), model, [*texts, *decomposed[:40]])


def test_the_words_move_the_odds_as_in_an_explanation(visit):
    texts = ["my card is lost", "lost my cards", "send a refund", "refunds are late"]
    model = NaiveBayes(kinds=OPTIONS[4]).fit(texts, ["card", "card", "refund", "refund"])
    page = visit(model)
    page.get_by_role("textbox").fill("refunded card lost")
    moves = {
        term.value: factor(term.log_factors["refund"] - term.log_factors["card"])
        for term in model.explain("refunded card lost").terms
    }
    steps = [row.split() for row in page.locator("#steps tr").all_inner_texts()[1:]]
    assert {step[0]: step[1] for step in steps} == moves


@pytest.mark.parametrize("name", ["banking77", "langid"])
def test_a_tuned_model_scores_real_text_as_in_python(visit, name):
    with lzma.open(shared_data(f"short-text/{name}.jsonl.xz"), "rt", encoding="utf-8") as lines:
        rows = pd.DataFrame(map(json.loads, lines)).sample(900, random_state=0)
    model = NaiveBayesCV().fit(rows[["text"]][:800], rows["label"][:800])
    assert_scores_as_python(visit(model), model, rows["text"][800:].tolist())


def test_too_many_words_are_left_out(visit, mixed, monkeypatch):
    model, X, _ = mixed
    monkeypatch.setattr(word_tables, "MOST_BYTES", 100)
    page = visit(model)
    assert "cannot be tried on this page" in page.inner_text("#try")
    assert not page.locator("textarea").count()
    row = X.drop(columns=["id", "note"]).iloc[0].to_dict()
    enter(page, row)
    assert chances(page) == expected(model, row)


def test_embeddings_are_shown_but_cannot_be_typed(visit, tmp_path):
    texts, y = tickets(60)
    encoder = write_encoder(tmp_path / "toy")
    X = {"text": texts, "photo": draw(60)[0], "size": ["S", "L", "L", "S"] * 15}
    model = NaiveBayes(kinds={"text": Text(encoder=encoder)}).fit(X, y)
    page = visit(model)
    assert "use tallybayes explain" in page.inner_text("#try")
    assert not page.locator("textarea").count()
    assert "like b" in page.inner_text("#cards")
    enter(page, {"size": "S"})
    assert chances(page) == expected(model, {"size": "S"})
