"""Bogofilter's command line. Each of its options is honoured, ignored or refused."""

import getopt
import os

from tallybayes.cli.messages import UsageError

HEADER = "X-Bogosity"

_HAM_CUTOFF = 0.45
_SHORT = "snSNupeMbBvtThVI:O:d:o:"
_SHORT_IGNORED = "CDHlqUc:E:k:L:m:x:X:y:"
_SHORT_REFUSED = "QR"
# Each long option's short form, or the name of its value. As in getopt, "=" means it takes one.
_LONG = {
    "register-spam": "s",
    "register-ham": "n",
    "unregister-spam": "S",
    "unregister-nonspam": "N",
    "update-as-scored": "u",
    "passthrough": "p",
    "ham-true": "e",
    "nonspam-exits-zero": "e",
    "classify-mbox": "M",
    "classify-stdin": "b",
    "classify-files": "B",
    "verbosity": "v",
    "terse": "t",
    "fixed-terse-format": "T",
    "help": "h",
    "version": "V",
    "input-file=": "I",
    "output-file=": "O",
    "bogofilter-dir=": "d",
    "spam-cutoff=": "spam",
    "ham-cutoff=": "ham",
    "spam-header-name=": "header",
    "thresh-update=": "threshold",
}
_LONG_IGNORED = """no-config-file use-syslog quiet config-file= user-config-file= syslog-tag=
    charset-default= db-cachesize= db-transaction= db-log-autoremove= timestamp= timestamp-date=
    min-dev= robs= robx= ns-esf= sp-esf= no-header-tags block-on-subnets= min-token-len=
    max-token-len= max-multi-token-len= multi-token-count= replace-nonascii-characters=
    stats-in-header= token-count= token-count-min= token-count-max= report-unsure debug-to-stdout
    debug-flags= wordlist= log-header-format= log-update-format=
    spam-header-place= unicode=""".split()  # noqa: SIM905
# A recipe that reads what these would print must not go on in silence without it.
_LONG_REFUSED = """query dataframe header-format= terse-format= spamicity-tags= spamicity-formats=
    spam-subject-tag= unsure-subject-tag=""".split()  # noqa: SIM905

USAGE = """\
Usage: tallybayes-bogofilter [OPTIONS] < MESSAGE

The tallybayes mail filter, behaving as bogofilter does.
Exit status: 0 spam, 1 ham, 2 unsure, 3 error. After learning: 0 or 3.

  -s, -n        learn as spam, as ham
  -S, -N        unlearn spam, ham
  -u            classify, and learn unless unsure
  -p            copy the message out with an X-Bogosity header; -O FILE redirects it
  -e            exit with 0 for ham and unsure too
  -I FILE       read FILE, not standard input
  -M            classify each message of an mbox
  -b            read paths from standard input
  -B PATH...    read files, Maildirs and MH folders
  -v, -t, -T    print the verdict as a header, tersely, tersely for scripts
  -TT           print the score alone
  -o SPAM,HAM   cut-offs (default: as tuned, or 0.99,0.45)
  -d DIR        use DIR/tallybayes.db (default: $BOGOFILTER_DIR, or else the store
                of `tallybayes mail`)
  -V, -h        print the version, this help
"""


class BogofilterOptions:
    """The command line. `flags` counts the switches, and `values` has the others' arguments."""

    def __init__(self, args: list[str]) -> None:
        try:
            pairs, self.paths = getopt.gnu_getopt(
                _with_terse_as_switch(args),
                _SHORT + _SHORT_IGNORED + _SHORT_REFUSED,
                [*_LONG, *_LONG_IGNORED, *_LONG_REFUSED],
            )
        except getopt.GetoptError as error:
            raise UsageError(
                f"{error.msg[:1].upper()}{error.msg[1:]}.", "See -h for the options."
            ) from error
        self.flags: list[str] = []
        self.values: dict[str, str] = {}
        for flag, value in pairs:
            name = flag.lstrip("-")
            if name in [*_SHORT_REFUSED, *_LONG_REFUSED] or f"{name}=" in _LONG_REFUSED:
                raise UsageError(
                    f"tallybayes does not imitate bogofilter's {flag}.",
                    "Leave it out, and match the usual X-Bogosity header or the exit status.",
                )
            name = _LONG.get(name) or _LONG.get(f"{name}=") or name
            self.flags.append(name)
            if name == "o":
                cutoffs = zip(("spam", "ham"), value.split(","), strict=False)
                self.values.update((label, text) for label, text in cutoffs if text)
            else:
                self.values[name] = value
        self.header = self.values.get("header", HEADER)
        # Its -I takes a folder too.
        if not self.has("bB") and os.path.isdir(self.values.get("I", "")):
            self.paths.append(self.values["I"])
            self.flags.append("B")

    def has(self, letters: str) -> bool:
        """Say whether any of these flags was given."""
        return any(letter in self.flags for letter in letters)

    def is_training(self) -> bool:
        return self.has("snSN")

    def splits_mbox(self) -> bool:
        """Say whether a file may hold several messages, which training always assumes."""
        return self.has("M") or self.is_training()

    def writes_to_file(self) -> bool:
        return self.has("p") and self.has("O")

    def check(self) -> None:
        for a, b in ("sn", "sS", "nN", "SN", "us", "un", "uS", "uN", "bB"):
            if self.has(a) and self.has(b):
                raise UsageError(f"-{a} and -{b} cannot be used together.", "Leave one out.")
        if self.paths and not self.has("B"):
            raise UsageError(f"{self.paths[0]} was not expected.", "Put -I or -B before it.")

    def spam_cutoff(self) -> float | None:
        """Give the spam cut-off, or None to leave it to the store."""
        return self._number("spam", 0, example="-o 0.99,0.45") if "spam" in self.values else None

    def ham_cutoff(self, spam_cutoff: float, tuned: float | None) -> float:
        ham = self._number("ham", tuned or _HAM_CUTOFF, example="-o 0.99,0.45")
        # A ham cut-off of zero means that nothing is unsure.
        return min(ham, spam_cutoff) if ham else spam_cutoff

    def update_threshold(self) -> float:
        """Give how near 0 or 1 a score must be for -u not to learn the message."""
        return self._number("threshold", 0, example="--thresh-update=0.01")

    def skips_deleted(self) -> bool:
        """Say whether to skip an mbox's deleted messages. A caller that reads output needs all."""
        return self.is_training() and not self.has("p")

    def _number(self, name: str, default: float, example: str) -> float:
        try:
            return float(self.values.get(name, default))
        except ValueError as error:
            problem = f"{self.values[name]!r} is not a number."
            raise UsageError(problem, f"Write it as in {example}.") from error

    def db(self) -> str | None:
        folder = self.values.get("d") or os.environ.get("BOGOFILTER_DIR")
        return os.path.join(folder, "tallybayes.db") if folder else None


def _with_terse_as_switch(args: list[str]) -> list[str]:
    """Take `--terse=yes` as well as `--terse`, which getopt cannot do."""
    rewritten = []
    for word in args:
        name, _, value = word.partition("=")
        if name != "--terse" or not value:
            rewritten.append(word)
        elif value[0] in "YyTt1":
            rewritten.append(name)
    return rewritten
