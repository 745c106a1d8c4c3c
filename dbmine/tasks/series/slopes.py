"""Whether each series' least-squares slope is more than chance, in SQL.

Residuals that follow each other are worth fewer independent ones: n (1 - r) / (1 + r), with r their autocorrelation,
raised by so much that a random walk's seldom stays below 1 (the constants are from simulation). Residuals that wander
or bend leave that test no freedom, so the mean change from row to row is tested too, and a series that never turns back
gets the sign test. Each test is cautious where another one is right, and the smallest p-value counts.
"""

from dbmine.plan import Sql
from dbmine.quoting import let, sql
from dbmine.tasks.series.decomposition import PARTS

SLOPES = "_slopes"  # `_series`, `_n`, `_slope` and `_p_value`

_MOMENTS = f"""
    SELECT _series, count(*) AS _n, sum(_residual ** 2) AS _squares, sum(_residual * _before) AS _products,
           max(abs(_value)) AS _largest, max(_place) - min(_place) AS _length,
           count(*) FILTER (_change > 0) AS _rises, count(*) FILTER (_change < 0) AS _falls,
           avg(_change) AS _drift, var_samp(_change) AS _variance, covar_pop(_change, _last_change) AS _covariance
    FROM (
        SELECT _series, _value, _place, _value - _trend - _seasonal AS _residual, lag(_residual) OVER w AS _before,
               _value - _seasonal - lag(_value - _seasonal) OVER w AS _change,
               lag(_value - _seasonal) OVER w - lag(_value - _seasonal, 2) OVER w AS _last_change
        FROM {PARTS}
        WHERE _value IS NOT NULL
        WINDOW w AS (PARTITION BY _series ORDER BY _place ASC)
    )
    GROUP BY _series
"""
_TESTS = """
    SELECT _series, _n, _slope, _n - _means - 1 AS _freedom,
           abs(_slope) * _length <= 1e-13 * _largest AS _is_level,
           if(least(_rises, _falls) = 0 AND (_rises - _falls) * _slope > 0, 0.5 ** (_rises + _falls - 1), 1) AS _signs,
           coalesce(_products / nullif(_squares, 0), 0) AS _seen,
           least(greatest(_seen + (4 + 16 * _seen) / _n, 0), 1) AS _memory,
           greatest(_freedom * (1 - _memory) / (1 + _memory) - 2 * _memory, 1) AS _line_freedom,
           _slope ** 2 * _leverage * _line_freedom / greatest(_squares, 1e-300) AS _line_test,
           least(greatest(coalesce(_covariance / nullif(_variance, 0), 0), 0), 0.8) AS _run,
           greatest(_freedom * (1 - _run) / (1 + _run), 1) AS _drift_freedom,
           if(_drift * _slope > 0, _drift ** 2 * _drift_freedom / greatest(_variance, 1e-300), 0) AS _drift_test
    FROM _moments JOIN _lines USING (_series)
"""


def slope_steps() -> list[Sql]:
    slopes = sql(
        """
        SELECT _series, _n, CASE WHEN _n < 2 THEN NULL WHEN _is_level THEN 0 ELSE _slope END AS _slope,
               CASE WHEN _freedom < 1 THEN NULL WHEN _is_level THEN 1
                    ELSE least({line}, {drift}, _signs) END AS _p_value
        FROM _tests
        """,
        line=student_tails("_line_test", "_line_freedom"),
        drift=student_tails("_drift_test", "_drift_freedom"),
    )
    return [Sql("_moments", sql(_MOMENTS)), Sql("_tests", sql(_TESTS)), Sql(SLOPES, slopes)]


def student_tails(squared: str, freedom: str) -> str:
    """SQL for the two-sided p-value of t, by Hill's normalizing series and Zelen and Severo's normal tail."""
    y, b = f"({freedom} - 0.5) * ln(1 + least({squared}, 1e100) / {freedom})", f"(48 * ({freedom} - 0.5) ** 2)"
    z = f"(((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + {b}) + y + 3) / {b} + 1) * sqrt(y)"
    series = "k * (0.319381530 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))"
    tails = f"sqrt(2 / pi()) * exp(-z * z / 2) * {let('k', '1 / (1 + 0.2316419 * z)', series)}"
    return let("z", let("y", y, z), tails)
