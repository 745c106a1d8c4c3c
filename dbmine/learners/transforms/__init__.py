"""What transforms learn from the rows."""
