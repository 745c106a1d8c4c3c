"""The `dbmine` command."""
