"""A result with its chart, and the files and notebook cells that show it."""

import base64
import html
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyRelation as Relation

from dbmine.display.files import replacing
from dbmine.errors import Error
from dbmine.extras import imported

SUFFIXES = (".html", ".png", ".svg")

# The menu's other entries open the chart on a web site.
_OPTIONS = {"renderer": "svg", "actions": {"export": True, "source": False, "compiled": False, "editor": False}}
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>{title}</title><link rel="icon" href="data:,"></head>
<body>
<div id="chart"></div>
<script>{library}</script>
<script>vegaEmbed("#chart", {spec}, {options});</script>
</body>
</html>
"""


class Picture:
    """What DISPLAY AS chart gives. `rows` is the statement's relation, whose methods work on the picture too."""

    def __init__(self, rows: Relation, spec: dict[str, Any]) -> None:
        self.rows = rows
        self.title: str = spec["title"]["text"]
        self._spec = spec

    @cached_property
    def chart(self) -> Any:
        """The Altair chart, which holds its data."""
        # Checking each row against Vega-Lite's schema would take seconds.
        chart = imported("altair", "charts").Chart.from_dict({**self._spec, "datasets": {}})
        chart.datasets = self._spec["datasets"]
        return chart

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html, .png or .svg file. One that exists is replaced only on success."""
        content = self.rendered(Path(path).suffix)
        with replacing(Path(path)) as draft:
            draft.write_bytes(content)

    def rendered(self, suffix: str) -> bytes:
        """What a file with that suffix would hold."""
        if (suffix := suffix.lower()) not in SUFFIXES:
            raise Error(f"A picture is saved as .html, .png or .svg, and not as {suffix or 'a file with no suffix'}.")
        converter, spec = imported("vl_convert", "charts"), self.chart.to_dict(validate=False)
        if suffix == ".html":
            inert = json.dumps(spec).replace("<", "\\u003c")
            parts = {"library": converter.javascript_bundle(), "spec": inert, "options": json.dumps(_OPTIONS)}
            return _PAGE.format(title=html.escape(self.title), **parts).encode()
        svg: str = converter.vegalite_to_svg(spec, allowed_base_urls=[])
        return svg.encode() if suffix == ".svg" else bytes(converter.svg_to_png(svg, scale=2))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """Images, as a notebook would fetch a live chart's scripts from the web."""
        svg = self.rendered(".svg").decode()
        png = base64.b64encode(imported("vl_convert", "charts").svg_to_png(svg)).decode()
        return {"image/svg+xml": svg, "image/png": png, "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("rows", "chart"):
            raise AttributeError(name)
        return getattr(self.rows, name)
