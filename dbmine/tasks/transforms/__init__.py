"""Statements that give the rows back changed, or some of them."""
