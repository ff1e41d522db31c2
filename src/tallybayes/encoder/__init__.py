"""Pretrained encoders, which turn a text into a vector: their files, and running them.

Nothing here is loaded or downloaded until a model that names an encoder meets a text.
"""

EXAMPLE = "Xenova/all-MiniLM-L6-v2"
