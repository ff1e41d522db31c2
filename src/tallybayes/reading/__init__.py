"""Frames, records and files as batches of columns."""
