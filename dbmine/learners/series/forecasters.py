"""Forecasts of one series, with intervals. See Hyndman and Athanasopoulos, Forecasting: Principles and Practice."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dbmine.errors import Error
from dbmine.extras import imported
from dbmine.kernels.job import Array

FEWEST = 10  # values to fit a model to
_LONGEST_SEASON = 24  # beyond it, a parameter for each phase is too many, and STL takes the season out first
_STL_CYCLES = 8  # about as many as STL's seasonal window averages
_HISTORY, _HISTORY_CYCLES = 5000, 10


@dataclass(frozen=True)
class Forecaster:
    """A forecast is three rows: the means, the lower bounds and the upper bounds."""

    method: str
    level: float
    history: int | None

    @np.errstate(all="ignore")
    def forecast(self, values: Array, period: int, horizon: int) -> tuple[Array, list[str]]:
        """Also says what was done in place of the method, if anything."""
        notes = []
        if len(values) > (most := self.history or max(_HISTORY, _HISTORY_CYCLES * period)):
            values = values[-most:]
            notes += ["Only the latest values were used (WITH history n sets how many)"] * (not self.history)
        is_naive = self.method == "naive"
        if period > 1 and len(values) < (1 if is_naive else 2) * period:
            period = 1
            notes.append(f"Forecast with no season, for want of {'a whole period' if is_naive else 'two periods'}")
        if not is_naive:
            if len(values) < FEWEST:
                notes.append(f"Got the naive forecast, for having under {FEWEST} values")
            elif values.min() == values.max():
                notes.append("Got the naive forecast, for being constant")
            elif (found := self._fitted(values, period, horizon, notes)) is not None:
                return found, notes
            else:
                notes.append("Got the naive forecast, as no model could be fitted")
        return naive(values, period, horizon, self.level), notes

    def _fitted(self, values: Array, period: int, horizon: int, notes: list[str]) -> Array | None:
        scale = _scale(values)
        values = values / scale
        found = _continued(values, period, horizon)
        is_logged = found is None and _swings_with_level(values, period)
        if found is None:
            found = self._by_library(np.log(values) if is_logged else values, period, horizon, is_logged)
        if found is None or not np.isfinite(found := (np.exp(found) if is_logged else found) * scale).all():
            return None
        notes += ["Fitted to logarithms, as the swings grow with the level"] * is_logged
        return found

    def _by_library(self, values: Array, period: int, horizon: int, is_logged: bool) -> Array | None:
        # Exponential smoothing's search settles poorly on the strong trends and seasons that call for logarithms.
        is_stl = self.method == "stl" or (self.method == "ets" and is_logged)
        is_adjusted = period > (1 if is_stl else _LONGEST_SEASON)
        season = np.zeros(len(values))
        warnings.filterwarnings("ignore", module="statsforecast")  # about candidates that it goes on to reject
        if is_adjusted:  # as statsforecast's MSTL has it, which takes longer over its tables than over the fit
            stl = imported("statsmodels.tsa.seasonal", "series").STL
            season = stl(values, period, seasonal=11, seasonal_deg=0).fit().seasonal
        try:
            found = self._predicted(values - season, 1 if is_adjusted else period, horizon, is_logged)
        except (MemoryError, Error):
            raise
        except Exception:  # statsforecast raises the bare class
            return None
        found += np.resize(season[-period:], horizon)
        if is_adjusted:
            # The library takes the season as known. A mean of c cycles hides 1/c of the noise, and adds as much.
            cycles = min(len(values) / period, _STL_CYCLES)
            spread, first = found[1:] - found[0], found[1:, :1] - found[0, 0]
            found[1:] = found[0] + np.sign(spread) * np.sqrt(spread**2 + first**2 * 2 / (cycles - 1))
        return found

    def _predicted(self, values: Array, period: int, horizon: int, is_logged: bool) -> Array:
        level = 100 * self.level
        if self.method == "arima":
            arima = imported("statsforecast.models", "series").AutoARIMA
            model = arima(season_length=period, approximation=len(values) > 150 or period > 12)
            answer = model.forecast(values, horizon, level=[level])
        else:
            # AutoETS, without the errors of several steps ahead that it works out at each trial and has no use for.
            ets, kinds = (
                imported("statsforecast.ets", "series"),
                f"{'A' if is_logged else 'Z'}Z{'Z' if period > 1 else 'N'}",
            )
            answer = ets.forecast_ets(ets.ets_f(values, period, kinds, nmse=1), horizon, [level])
        return np.array([answer[each] for each in ("mean", f"lo-{level}", f"hi-{level}")], float)


def naive(values: Array, period: int, horizon: int, level: float) -> Array:
    """The last period again. The bounds are NaN if no value has one a period before it."""
    scale, means = _scale(values), np.resize(values[-period:], horizon)
    changes = values[period:] / scale - values[:-period] / scale
    if not len(changes):
        return np.array([means, means * np.nan, means * np.nan])
    variances = (changes**2).mean() * (np.arange(horizon) // period + 1)
    reach = stdtrit(len(changes), (1 + level) / 2) * np.sqrt(variances) * scale
    return np.array([means, means - reach, means + reach])


def _continued(values: Array, period: int, horizon: int) -> Array | None:
    """A line plus a season with no noise, whose likelihood has no maximum for the library to find."""
    changes = values[period:] - values[:-period]
    if np.ptp(changes) > 1e-14 * np.abs(values).max():
        return None
    means = np.resize(values[-period:], horizon) + changes.mean() * (np.arange(horizon) // period + 1)
    return np.array([means] * 3)


def _swings_with_level(values: Array, period: int) -> bool:
    """Whether each cycle's deviation goes with its mean to a power that is clearly nearer to 1 than to 0."""
    count = len(values) // period
    if period == 1 or count < 4 or values.min() <= 0:
        return False
    cycles = values[-count * period :].reshape(count, period)
    levels, swings = (each - each.mean() for each in np.log([cycles.mean(axis=1), cycles.std(axis=1)]))
    power = levels @ swings / (levels @ levels)
    error = np.sqrt(((swings - power * levels) ** 2).sum() / (count - 2) / (levels @ levels))
    return bool(power - stdtrit(count - 2, 0.99) * error > 0.5)


def _scale(values: Array) -> float:
    """What to divide by so that squares neither overflow nor vanish."""
    largest = float(np.abs(values).max())
    return 1.0 if largest == 0 or 1e-20 < largest < 1e20 else largest
