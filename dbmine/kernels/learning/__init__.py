"""What learning from labelled rows needs, whatever the method: cases, folds and metrics."""
