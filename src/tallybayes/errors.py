"""What users are told when something is wrong, or worth knowing."""


class InputError(ValueError):
    """A mistake that the user can correct.

    Parameters
    ----------
    problem : str
        The place and the cause, as whole sentences.
    fix : str
        What to do about it.
    flags : str, optional
        The same advice in the command line's terms, where those differ.
    """

    def __init__(self, problem: str, fix: str = "", flags: str | None = None) -> None:
        super().__init__(problem, fix, flags)
        self.problem = problem
        self.fix = fix
        self.flags = fix if flags is None else flags

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}".strip()


class TallybayesWarning(UserWarning):
    """Something was skipped, assumed or left out. The command line prints it as a note."""


class UnseenValueWarning(TallybayesWarning):
    """A categorical value that training never saw was skipped."""
