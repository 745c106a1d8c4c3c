"""Stored models: rows in the schema dbmine of the user's database, and a macro for each."""
