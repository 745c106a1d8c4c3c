"""Trends and deviations."""
