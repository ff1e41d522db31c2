"""Fitting and scoring on Spark. Each partition is counted apart, and the tallies are added."""

from tallybayes.extras import require

require("pyspark", "spark")

from tallybayes.spark.estimator import fit  # noqa: E402
from tallybayes.spark.predictions import predict  # noqa: E402

__all__ = ["fit", "predict"]
