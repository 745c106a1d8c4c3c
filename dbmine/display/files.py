"""A file is replaced only once everything has succeeded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dbmine.errors import Error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the file's place if the block ends well. A device is written as it is."""
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.resolve().with_name(f".{path.name}.{os.getpid()}.part")
    try:
        if not is_device:
            draft.touch()
            if path.exists():
                draft.chmod(path.stat().st_mode)
        yield draft
        if not is_device:
            draft.replace(path.resolve())
    except OSError as failure:
        raise Error(f"Cannot write {path}: {failure.strerror}.") from failure
    finally:
        if not is_device and draft.exists():
            draft.unlink()
