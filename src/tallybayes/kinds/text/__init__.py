"""Text columns: bags of tokens, with a sparse count for each token and class.

A token is of one family: a word, a bigram, an opening or a character n-gram of some length.
"""
