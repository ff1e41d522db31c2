"""One self-contained page that shows a model to someone who does not program."""

from tallybayes.report.page import write

__all__ = ["write"]
