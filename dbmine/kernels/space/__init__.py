"""Distances and nearest neighbours, for every method that needs them."""
