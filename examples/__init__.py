"""The example tables, which the macro example() reads."""
