"""Scoring in any ONNX runtime: a model's sum of terms, as a graph of standard operators."""

from tallybayes.extras import require

require("onnx", "onnx")

from tallybayes.export.onnx.scoring_graph import to_onnx  # noqa: E402

__all__ = ["to_onnx"]
