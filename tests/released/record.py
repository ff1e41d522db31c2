"""Record a release's models and mail store, with what they predict. It needs Dovecot.

Run it once for each new format, from the repository's root, with the Python of an environment
that has the release installed. Format 1 is from commit d54720d, and format 2 from 8fd45d0.

    RELEASE/.venv/bin/python -m tests.released.record format_3
"""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing

from tallybayes.mail import ImapFilter, MailFilter
from tests.mail.made_up import STRANGE, english, many
from tests.mail.servers import PASSWORD, SEEN, Account, Dovecot
from tests.released import accounts, commands, models
from tests.released.recordings import RELEASED


def write_json(path, entries):
    """Write an entry to a line, which is small and can still be searched."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def write_mbox(path, messages):
    envelope = b"From someone@example.org Mon Jan  5 10:00:00 2026\n"
    path.write_bytes(b"".join(envelope + message + b"\n" for message in messages))


def record_models(folder):
    found = {}
    for name, case in models.CASES.items():
        model = case.fit()
        model.save(folder / f"{name}.tally")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))
        found[f"{name} predictions"] = models.predictions(model, case)
        found[f"{name} updates"] = models.updates(model, case)
    product = models.PRODUCT.fit()
    (folder / "product.pickle").write_bytes(pickle.dumps(product, protocol=5))
    found["product"] = product.predict_proba(models.PRODUCT.test_rows()).tolist()
    cases = models.CASES | {"product": models.PRODUCT}
    unfitted = {name: case.estimator for name, case in cases.items()}
    (folder / "unfitted.pickle").write_bytes(pickle.dumps(unfitted, protocol=5))
    return found


def record_trained(folder):
    def run(line):
        command = [sys.executable, "-m", "tallybayes", *line.split()]
        return subprocess.check_output(command, cwd=scratch, encoding="utf-8")

    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(RELEASED / "inputs", scratch, dirs_exist_ok=True)
        for name, (arguments, new_rows) in commands.TRAINED.items():
            run(f"train {arguments} -o model.tally")
            shutil.copy(f"{scratch}/model.tally", folder / f"{name}.tally")
            found[name] = {"predicted": run(f"predict model.tally {new_rows}")}
            run(f"learn model.tally {new_rows}")
            found[name]["learnt"] = run(f"predict model.tally {new_rows}")
    return found


def record_mail(folder):
    """Filter an account. Two messages go to Junk, and its user moves one of them back."""
    spam, ham = many("spam", range(30)), many("ham", range(30))
    junked, rescued = english("spam", "junked"), english("spam", "rescued")
    unread = [junked, rescued, english("ham", "unread"), STRANGE]
    new = many("ham", (98, 99)) + many("spam", (98, 99))
    write_mbox(folder / "spam.mbox", spam)
    write_mbox(folder / "new.mbox", new)
    (folder / "new.eml").write_bytes(new[0])
    folders = {
        name: [(uid, message.decode(), message in ham) for uid, message in enumerate(messages, 1)]
        for name, messages in {"INBOX": ham + unread, "Junk": spam}.items()
    }
    db = folder / "tallybayes.db"
    with closing(Dovecot()) as server:
        imap = ImapFilter(accounts.create_account(server, folders), db, password=PASSWORD)
        assert len(imap.run().moved) == 2
        with closing(Account(server, accounts.USER)) as account:
            account.move(rescued, "Junk", "INBOX")
            assert imap.run().learnt == {"spam": 0, "ham": 1}
            for name in folders:
                held = account.contents(name)
                folders[name] = [(uid, text.decode(), SEEN in flags) for uid, text, flags in held]
    with MailFilter(db) as store:
        store.tune()
        store.export_backup(folder / "backup.jsonl")
        verdicts = [[found.verdict, found.probability] for found in store.classify(new)]
        messages = store.stats()["messages"]
    for lock in folder.glob("*.lock"):
        lock.unlink()
    return {"verdicts": verdicts, "messages": messages, "account": folders}


if __name__ == "__main__":
    parts = {"models": record_models, "trained": record_trained, "mail": record_mail}
    for part, record in parts.items():
        folder = RELEASED / sys.argv[1] / part
        folder.mkdir(parents=True)  # This fails if it exists: a recording is never rewritten.
        write_json(folder.with_suffix(".json"), record(folder))
