"""Used only from Cython."""
