"""Array algorithms. Nothing here knows of DuckDB or of statements."""
