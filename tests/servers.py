"""Running one of the two servers, for tests and benchmarks."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


class Server:
    """A process that says on standard error where it listens: `place`."""

    def __init__(self, command, log_path, token):
        environment = {**os.environ, "TALLYBAYES_TOKEN": token or ""}
        self._log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, env=environment)

    @property
    def log(self):
        return self._log_path.read_text(encoding="utf-8")

    def wait_until_listening(self):
        while not (found := re.search(r"Serving .* at (?:http://)?(.*)\n", self.log)):
            assert self.process.poll() is None, self.log
            time.sleep(0.02)
        self.place = found[1]

    @property
    def port(self):
        return int(self.place.rpartition(":")[2])

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@contextlib.contextmanager
def serving(*arguments, token=None, module="tallybayes"):
    with tempfile.TemporaryDirectory() as folder:
        server = Server([sys.executable, "-m", module, *arguments], Path(folder, "log"), token)
        try:
            server.wait_until_listening()
            yield server
        finally:
            server.process.kill()
            server.process.wait()
