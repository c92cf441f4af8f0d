"""Itemsets and rules, their display and their writers."""
