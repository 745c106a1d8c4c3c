"""Attributes as items: city=Seoul, age=[30, 41), or a flag's bare name."""
