"""A folder for each kind of learning, and beside them what they share: attributes, spaces and the list of methods."""
