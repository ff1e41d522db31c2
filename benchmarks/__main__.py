"""Run the benchmarks that are named, or all of them, each in a process of its own."""

import os
import subprocess
import sys

from benchmarks.timing import one_thread

NAMES = (
    "practical",
    "arrival",
    "accuracy",
    "text",
    "encoder",
    "suspects",
    "verdicts",
    "drift",
    "report",
    "speed",
    "scale",
    "files",
    "decisions",
    "mail",
    "deploying",
    "scorecard",
    "servers",
    "spark",
    "advice",
    "coverage",
)


def main(names: list[str]) -> int:
    for name in names:
        if name not in NAMES:
            print(f"No benchmark is called {name}. Choose from: {' '.join(NAMES)}", file=sys.stderr)
            return 2
    # Peers get the matrix routines that suit this processor.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    one_thread()
    failed = []
    for name in names or NAMES:
        print(f"\n# {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        print(f"\nThese did not finish: {' '.join(failed)}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
