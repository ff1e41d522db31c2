"""Naive Bayes for raw tables, text and mail."""

__version__ = "0.1.0"
