"""Calling scikit-learn."""

import warnings
from typing import Any

from dbmine.errors import DataError


def fitted(estimator: Any, *rows: Any, **named: Any) -> Any:
    """Its advice on solvers is about settings that a statement does not have, so that is not passed on."""
    from scipy.linalg import LinAlgWarning
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        for category in (ConvergenceWarning, LinAlgWarning):
            warnings.simplefilter("ignore", category)
        try:
            return estimator.fit(*rows, **named)
        except ValueError as failure:
            raise DataError(f"The fit failed. Try milder settings. {failure}") from failure
