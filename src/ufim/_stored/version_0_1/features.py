"""A part of 0.1's transformers."""


class PrefixTree:
    """Takes the old tree's state, which is dropped: a transformer builds its tree on loading."""
