"""The methods that learn from labelled rows, and the routines that train and evaluate with them."""
