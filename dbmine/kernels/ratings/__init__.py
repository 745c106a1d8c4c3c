"""Sparse tables of users and items."""
