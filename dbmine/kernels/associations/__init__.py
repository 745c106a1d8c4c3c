"""Frequent itemsets and association rules over integer item codes."""
