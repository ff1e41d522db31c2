"""Domingos and Pazzani's comparison of classifiers, re-run on 28 small UCI data sets."""
