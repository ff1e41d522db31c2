"""A spam filter for one's own mail. Filtering a message imports neither numpy nor pyarrow."""

from tallybayes.mail.mail_filter import MailFilter, tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tallybayes.mail.evaluation import evaluate, read_messages
    from tallybayes.mail.imap.account import ImapFilter

__all__ = ["ImapFilter", "MailFilter", "evaluate", "read_messages", "tokens"]

_LAZY = {"ImapFilter": "imap.account", "evaluate": "evaluation", "read_messages": "evaluation"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
