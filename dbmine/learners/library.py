"""Calling scikit-learn."""

import threading
import warnings
from contextlib import ExitStack
from typing import Any

from dbmine.errors import DataError


class _Quiet:
    """Hides advice on solvers, which is about settings that a statement does not have.

    The filters of warnings belong to the process, so fits that overlap share one change to them.
    """

    def __init__(self) -> None:
        self._lock, self._fits, self._change = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        from scipy.linalg import LinAlgWarning
        from sklearn.exceptions import ConvergenceWarning

        with self._lock:
            if not self._fits:
                self._change.enter_context(warnings.catch_warnings())
            self._fits += 1
            for category in (ConvergenceWarning, LinAlgWarning):
                warnings.simplefilter("ignore", category)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._change.close()


_QUIET = _Quiet()


def fitted(estimator: Any, *rows: Any, call: str = "fit", **named: Any) -> Any:
    with _QUIET:
        try:
            return getattr(estimator, call)(*rows, **named)
        except ValueError as failure:
            raise DataError(f"The fit failed. Try milder settings. {failure}") from failure
