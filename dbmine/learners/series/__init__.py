"""Forecasts and hidden states."""
