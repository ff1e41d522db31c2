"""The examples of docs/spark.md, so that the tests run what the reader is shown."""

import re

from tests.support import ROOT


def examples(language):
    page = (ROOT / "docs" / "spark.md").read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
