"""Getting to know a table: its columns, how they go together, and which bear on a target."""
