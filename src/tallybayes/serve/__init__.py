"""A model file, served over HTTP."""
