"""The scikit-learn classes, which are thin wrappers of Model, and loading and merging them."""
