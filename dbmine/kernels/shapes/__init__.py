"""Series compared by their shapes: distances, searches and the matrix profile."""

FLAT = 1e-14  # a deviation that is so small a share of the values is rounding, and no shape
