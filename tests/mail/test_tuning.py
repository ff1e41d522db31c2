"""Cut-offs fitted to a store's leave-one-out scores, and who then uses them."""

import hashlib
import io
import json
import math
from collections import Counter

import numpy as np
import pytest

from tallybayes.mail import MailFilter
from tallybayes.mail.cutoffs import SavedCutoffs
from tallybayes.mail.tuned_cutoffs import fit_cutoffs, leave_one_out_scores, tuning_is_due
from tests.mail.made_up import SPAM, STRANGE, english, mail, many

DEFAULTS = 0.99, 0.1

pytestmark = pytest.mark.filterwarnings("ignore:Only .* ham")


@pytest.mark.parametrize(("n_read_spam", "n_notes"), [(0, 0), (200, 1)])
def test_much_spam_among_the_ham_is_pointed_out(empty, corpus, n_read_spam, n_notes):
    spam = corpus["spam"][::4]
    empty.learn(spam[:200], "spam")
    empty.learn(corpus["ham"][::10] + spam[200 : 200 + n_read_spam], "ham")
    notes = []
    empty.show_note = notes.append
    empty.tune()
    assert ["move it to Junk" in note.text for note in notes] == [True] * n_notes


@pytest.mark.parametrize(("n_spam", "n_ham"), [(12, 3), (3, 12), (5, 1)])
@pytest.mark.filterwarnings("ignore:No ham")
def test_leave_one_out_scores_equal_unlearning_each_message(empty, n_spam, n_ham):
    messages = {
        "spam": [*many("spam", range(n_spam)), b"Subject: cheap pills and no body"],
        "ham": many("ham", range(n_ham)),
    }
    for label, some in messages.items():
        empty.learn(some, label)
    for label, scores in zip(messages, leave_one_out_scores(empty._store), strict=True):
        expected = []
        for message in messages[label]:
            empty.unlearn(message)
            expected.append(next(empty.classify(message)).probability)
            empty.learn(message, label)
        assert sorted(scores) == sorted(expected)


def test_with_plenty_of_mail_the_cut_offs_are_percentiles():
    spam, ham = np.linspace(0.3, 1, 600), np.linspace(0, 0.95, 1000)
    expected = np.percentile(ham, 99.95), np.percentile(spam, 0.3)
    assert fit_cutoffs(spam, ham) == pytest.approx(expected, abs=5e-5)  # They are rounded.


@pytest.mark.parametrize(("n_spam", "n_ham"), [(1, 1), (300, 5000), (5000, 100)])
def test_with_little_mail_the_defaults_stay(n_spam, n_ham):
    assert fit_cutoffs([0.999] * n_spam, [0.001] * n_ham) == DEFAULTS


def test_in_between_the_log_odds_go_part_of_the_way():
    odds = math.sqrt(99 * 9)
    assert fit_cutoffs([0.3] * 600, [0.9] * 750) == (round(odds / (1 + odds), 4), 0.3)


def test_a_message_of_unknown_words_stays_unsure_however_well_the_classes_part():
    spam_cutoff, ham_cutoff = fit_cutoffs([0.9999] * 2000, [0.0001] * 2000)
    assert ham_cutoff < 0.5 < spam_cutoff


def test_misfiled_mail_cannot_push_the_cut_offs_far():
    spam, ham = [0.4] * 1000, [0.9] * 3000
    assert fit_cutoffs([*spam, 0.0], [*ham, 1.0]) == (0.9, 0.4)
    assert fit_cutoffs(spam + [0.0] * 50, ham + [1.0] * 50) == (0.999, 0.02)


def test_saved_cut_offs_are_used_unless_others_are_given(trained):
    trained._store.save_cutoffs(SavedCutoffs(0.5, 0.2, 40, 40))
    assert (trained.spam_cutoff, trained.ham_cutoff) == (0.5, 0.2)
    assert trained.explain(STRANGE).verdict == "spam"
    assert b"X-Tallybayes: spam" in mail("filter", input=STRANGE).stdout
    # A flag counts as a choice even when it repeats the default.
    assert b"\tunsure\t" in mail("classify", "--spam-cutoff", 0.99, input=STRANGE).stdout
    with MailFilter(spam_cutoff=0.99) as given:
        assert (given.spam_cutoff, given.ham_cutoff) == (0.99, 0.2)


def test_a_backup_keeps_the_cut_offs(trained, tmp_path):
    trained._store.save_cutoffs(SavedCutoffs(0.9, 0.2, 40, 40))
    trained.export_backup(backup := io.BytesIO())
    with MailFilter(tmp_path / "copy") as copy:
        copy.import_backup(io.BytesIO(backup.getvalue()))
        assert copy.stats() == trained.stats()


def test_tuning_is_due_again_when_a_class_has_grown_by_a_twentieth(trained):
    assert tuning_is_due(trained._store)
    assert json.loads(mail("tune", "--json").stdout)["messages"] == {"spam": 40, "ham": 40}
    trained.learn(many("spam", [40, 41]), "spam")
    assert not tuning_is_due(trained._store)
    trained.learn([SPAM, english("spam", 42)], "spam")
    assert tuning_is_due(trained._store)


def test_real_mail_that_was_held_out_is_sorted_well_before_and_after_tuning(empty, corpus):
    held_out = {}
    for label, messages in corpus.items():
        empty.learn([m for m in messages if hashlib.sha256(m).digest()[0] % 3], label)
        held_out[label] = [m for m in messages if not hashlib.sha256(m).digest()[0] % 3]

    def errors():
        spam, ham = (Counter(v.verdict for v in empty.classify(held_out[x])) for x in held_out)
        assert (spam.total(), ham.total()) == (641, 1357)
        return ham["spam"], spam["ham"], spam["unsure"] + ham["unsure"]

    before = errors()
    empty.tune()
    after = errors()
    # Bogofilter makes no false positive here, misses one spam and leaves 129 unsure.
    for ham_called_spam, spam_called_ham, unsure in before, after:
        assert ham_called_spam == 0
        assert spam_called_ham <= 2
        assert unsure <= 70
