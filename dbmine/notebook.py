"""DMQL in a notebook."""
