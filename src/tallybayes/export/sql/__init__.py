"""Scoring inside a database: a model's sum of terms, written out as one SELECT."""

from tallybayes.export.sql.scoring_query import to_sql

__all__ = ["to_sql"]
