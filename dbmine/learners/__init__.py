"""The methods that learn a model from labelled rows, and the routines that train and evaluate with them."""
