"""A spam filter for one's own mail. Filtering a message imports neither numpy nor pyarrow."""

from tallybayes.mail.filtering import MailFilter, tokens

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tallybayes.mail.evaluation import evaluate, read_messages

__all__ = ["MailFilter", "evaluate", "read_messages", "tokens"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tallybayes.mail import evaluation

    return getattr(evaluation, name)
