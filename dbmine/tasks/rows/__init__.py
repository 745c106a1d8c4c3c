"""Clusters and outliers: knowledge that is something about each row."""
