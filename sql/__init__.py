"""Plain DuckDB macros, which `dbmine.install` creates as temporary objects."""
