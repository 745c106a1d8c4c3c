"""Markov chains and hidden states."""
