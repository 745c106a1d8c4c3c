"""Results as pictures. Each is a Vega-Lite chart of a few rows that SQL has picked or summed."""

from dbmine.display.pictures.picture import SUFFIXES, Picture

__all__ = ["SUFFIXES", "Picture"]
