"""From labelled rows to a model. `pipeline.train` shows every step."""

from tallybayes.training.parameters import Parameters, PlainParameters, TunedParameters
from tallybayes.training.pipeline import train
from tallybayes.training.sources import LocalSource, Source

__all__ = ["LocalSource", "Parameters", "PlainParameters", "Source", "TunedParameters", "train"]
