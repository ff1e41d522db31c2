"""Choosing settings by leave-one-out."""
