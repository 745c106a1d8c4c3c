"""Plans on Spark: the rows stay on its executors, where DuckDB and the kernels work on them part by part."""
