"""Profiles, correlations and relevant attributes."""
