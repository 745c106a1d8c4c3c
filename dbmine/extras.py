"""Libraries that are installed only on request."""

import importlib
from typing import Any

from dbmine.errors import Error


def imported(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as failure:
        raise Error(f'This needs {failure.name}. In dbmine\'s folder, run: pip install ".[{extra}]"') from failure
