"""Running the filter on a test account, and asking its store what it has learnt."""

from tallybayes.mail import ImapFilter, MailFilter

N = 30  # Of each kind: enough for the made-up spam to pass the default cut-off.


def run(account, dry_run=False, **options):
    return ImapFilter(account.url, **options).run(dry_run=dry_run)


def learnt_as(message, db=None):
    with MailFilter(db) as store:
        return store.explain(message).learnt


def totals(db=None):
    with MailFilter(db) as store:
        return tuple(store.stats()["messages"].values())
