"""Column readers, which turn the cells of any format into the types that were asked for."""
