"""Finding and running an encoder, and text that is scored with one."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from tallybayes import NaiveBayes, NaiveBayesCV, Text, evaluate, load, merge, suspects
from tallybayes.cli import app
from tallybayes.encoder import EXAMPLE
from tallybayes.encoder.network import open_encoder
from tests.encoder.toy import TOKENS, tickets, token_vectors, write_encoder
from tests.support import unavailable

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NEW_WORDS = slice(15, None)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        (None, lambda states: states.mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode": "max"}, lambda states: states.max(axis=0)),
    ],
)
def test_it_follows_the_model_s_pooling_and_length(toy, config, pool):
    (toy / "sentence_bert_config.json").write_text('{"max_seq_length": 4}')
    if config:
        (toy / "1_Pooling").mkdir()
        (toy / "1_Pooling" / "config.json").write_text(json.dumps(config))
    pooled = pool(token_vectors()[[TOKENS.index(t) for t in ("[CLS]", "my", "bak", "[SEP]")]])
    vectors = open_encoder(str(toy)).vectors(["My bak today", "help"])
    assert vectors[0] == approx(pooled / np.linalg.norm(pooled), abs=1e-6)


def test_the_term_is_that_of_the_words_plus_that_of_the_embedding_as_a_vector(toy):
    (texts, y), encoder = tickets(30), open_encoder(str(toy))
    model = NaiveBayes(kinds=Text(encoder=toy, encoder_weight=0.5)).fit(texts, y)
    X = {"text": texts, "v": encoder.vectors(texts)}
    apart = NaiveBayes(kinds={"text": "text"}, column_weights={"v": 0.5}).fit(X, y)
    assert model.predict_joint_log_proba(texts) == approx(apart.predict_joint_log_proba(X))


@pytest.mark.parametrize("way", ["parameter", "kind"])
def test_it_knows_words_that_were_never_learnt(toy, way, tmp_path):
    (texts, y), (new, truth) = tickets(60), tickets(60, 1, NEW_WORDS)
    model = NaiveBayesCV(**{"encoder": toy} if way == "parameter" else {"kinds": Text(encoder=toy)})
    model.fit(texts, y)
    assert model.kinds_["text"].token_weights
    assert np.mean(np.array(truth) == model.predict(new)) > 0.9
    same = NaiveBayes(**model.best_params_).fit(texts, y)
    assert same.predict_proba(new) == approx(model.predict_proba(new))
    model.save(tmp_path / "m.tally")
    loaded = load(tmp_path / "m.tally")
    assert loaded.predict_proba(new).tolist() == model.predict_proba(new).tolist()
    assert loaded.retune(texts, y).kinds_["text"].encoder == str(toy)
    assert loaded.fit(texts, y).best_params_ == model.best_params_


def test_the_laws(toy):
    texts, y = tickets(12)
    texts[3:6] = None, " ", "?!"

    def fit(rows, weights=None):
        return NaiveBayes(kinds=Text(encoder=toy)).fit(texts[rows], y[rows], weights)

    def probabilities(model):
        return approx(model.predict_proba(texts), abs=1e-9)

    a, b, every = slice(2), slice(2, None), slice(None)
    whole = fit(every).predict_proba(texts)
    assert whole == probabilities(merge(fit(b), fit(a)))
    assert whole == probabilities(fit(a).partial_fit(texts[b], y[b]))
    assert whole == probabilities(fit(every, [2] * 12).decay(0.5))
    assert whole == probabilities(pickle.loads(pickle.dumps(fit(every))))
    assert fit(a).predict_proba(texts) == probabilities(fit(every).unlearn(texts[b], y[b]))


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("text", ["Please help, my DUKs!", "?", "", "zebra 免费领取 \ud800"])
def test_reasons_are_words_that_add_up_to_the_score(toy, tuned, text):
    model = (NaiveBayesCV if tuned else NaiveBayes)(kinds=Text(encoder=toy)).fit(*tickets(60))
    explanation = model.explain(text)
    total = sum(term.log_factors["d"] for term in [explanation.prior, *explanation.terms])
    assert total == approx(model.predict_joint_log_proba([text])[0, 1], abs=1e-9)
    if "DUK" in text:  # Only the encoder knows that word, and has two tokens for it.
        (reason,) = model.predict_table([text], reasons=1, reasons_for="d")["reason_1"].to_pylist()
        assert reason.startswith("text has duks (")


def test_each_text_is_encoded_once_however_few_are_kept_afterwards(toy, encoded, monkeypatch):
    monkeypatch.setattr("tallybayes.encoder.cache._RECENT", 5)
    texts, y = tickets(60)
    evaluate(NaiveBayesCV(encoder=toy), texts, y)
    assert sorted(encoded) == sorted(set(texts))
    encoded.clear()
    NaiveBayesCV(encoder=toy, max_samples=30).fit(texts, y)
    assert len(encoded) == len(set(encoded)) == len(set(texts)) - 5


def test_suspects_finds_a_wrong_label_that_words_cannot(toy):
    texts, y = tickets(60)
    texts, y = [*texts, "my duk dur"], [*y, "b"]
    assert suspects(NaiveBayesCV(encoder=toy).fit(texts, y), texts, y).rows[0] == 60


def test_other_weights_are_refused(toy):
    texts, y = tickets(9)
    model = NaiveBayes(kinds=Text(encoder=toy)).fit(texts, y)
    write_encoder(toy, seed=1)
    other = NaiveBayes(kinds=Text(encoder=toy)).fit(texts, y)
    for call in (model.predict, lambda X: model.partial_fit(X, y), lambda _: merge(model, other)):
        with pytest.raises(ValueError, match="has other weights"):
            call(texts)


@pytest.mark.parametrize(
    ("file", "content", "problem"),
    [
        ("onnx/model.onnx", None, "has no onnx/model.onnx"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("onnx/model.onnx", "version https://git-lfs", "cannot be used"),
        ("tokenizer.json", "{", "cannot be used: tokenizer.json"),
        ("tokenizer.json", "{}", "cannot be used"),
    ],
)
def test_a_folder_that_is_not_an_encoder(toy, file, content, problem):
    (toy / file).write_text(content) if content else (toy / file).unlink()
    with pytest.raises(ValueError, match=problem):
        NaiveBayesCV(encoder=toy).fit(*tickets(9))


def test_a_missing_extra_and_no_network_are_named(toy, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(toy / "empty"))
    for name in ("somebody/model", "./no such folder"):
        with pytest.raises(ValueError, match="is not a folder here, and could not be downloaded"):
            NaiveBayesCV(encoder=name).fit(*tickets(9))
    with pytest.raises(ValueError, match="there is no text column"):
        NaiveBayesCV(encoder=toy).fit({"age": [1, 2, 3]}, list("aab"))
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ImportError, match=r"\[encoder\]"):
        NaiveBayesCV(encoder=toy).fit(*tickets(9))


def test_nothing_is_imported_until_a_text_is_encoded(toy, tmp_path):
    NaiveBayesCV(encoder=toy).fit(*tickets(30)).save(tmp_path / "m.tally")
    program = (
        "import sys; from tallybayes.cli import app; app.run(['show', 'm.tally']); "
        "assert not {'onnxruntime', 'tokenizers', 'huggingface_hub', 'sqlite3'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)


def test_the_commands(toy, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    texts, y = tickets(40, topics="bd")
    pd.DataFrame({"body": texts, "team": y}).to_csv("rows.csv", index=False)
    pd.DataFrame({"body": ["my dur", "tur tuk today"]}).to_csv("new.csv", index=False)
    (tmp_path / "teams.csv").write_text("label,text\nt,tak tal tam\nb,\n")
    line = "train rows.csv -t team --encoder toy --descriptions teams.csv -o m.tally"
    assert app.run(line.split()) == 0
    capfd.readouterr()
    assert app.run(["predict", "m.tally", "new.csv"]) == 0
    assert [row[0] for row in capfd.readouterr().out.splitlines()[1:]] == ["d", "t"]


def test_the_real_encoder_routes_by_meaning_and_ignores_its_batch():
    try:
        encoder = open_encoder(EXAMPLE)
    except ValueError as error:
        unavailable(str(error))
    described = {"billing": "invoices, charges and refunds", "login": "passwords and signing in"}
    model = NaiveBayesCV(encoder=EXAMPLE).fit([], [], descriptions=described)
    new = ["I want my money back", "Locked out of my account"]
    assert model.predict(new).tolist() == ["billing", "login"]
    ((_, tokens, shares),) = encoder.by_token(new[:1])
    assert tokens == ["", "i", "want", "my", "money", "back", ""]
    assert shares.sum(axis=0) == approx(encoder.vectors(new)[0], abs=1e-6)
