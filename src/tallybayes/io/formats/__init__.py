"""A `TableFile` for each format, which gives cells as they were written."""
