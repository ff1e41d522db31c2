"""Fitting and scoring on Spark. Each partition is counted apart, and the tallies are added."""

from tallybayes.extras import require

require("pyspark", "spark")

from tallybayes.spark.fitting import fit  # noqa: E402
from tallybayes.spark.scoring import predict  # noqa: E402

__all__ = ["fit", "predict"]
