"""SQL steps that tasks share."""
