"""Text to statements. The SQL inside a statement is never rewritten: DuckDB gets it as it was typed."""
