"""The class of 0.1's columns of itemsets, whose attributes have not changed."""

from ufim._results.sets import Sets as Sets
