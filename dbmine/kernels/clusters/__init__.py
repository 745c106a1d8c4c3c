"""Clustering algorithms over points."""
