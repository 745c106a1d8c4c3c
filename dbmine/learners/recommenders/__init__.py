"""Recommenders: how they are fitted and tested."""
