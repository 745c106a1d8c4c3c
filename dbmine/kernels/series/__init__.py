"""Time series as arrays."""
