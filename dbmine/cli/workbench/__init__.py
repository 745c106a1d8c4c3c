"""The workbench: forms that write DMQL, in a browser."""

from dbmine.cli.workbench.server import serve

__all__ = ["serve"]
