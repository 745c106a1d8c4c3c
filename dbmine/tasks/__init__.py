"""The kinds of knowledge. Each turns a statement and its input's types into a plan."""
