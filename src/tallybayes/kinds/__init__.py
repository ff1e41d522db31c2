"""One module for each kind of column: how it is counted, added, subtracted and scored."""
