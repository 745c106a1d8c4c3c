"""Describing classes of rows in general terms, and cubes."""
