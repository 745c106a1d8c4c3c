"""The time of an event as a number that a kernel can take, and the limits that gaps and windows set on later times."""

import math
from dataclasses import dataclass
from fractions import Fraction

from dbmine.language.syntax import Interval
from dbmine.plan import Column
from dbmine.prepare import types

POSITION = Column("the position in the list", "BIGINT", sql="_position")
_DAY = 86_400_000_000  # microseconds
_ROUNDING = 2**-51  # of a DOUBLE time and a gap: 0.1 and 0.4 are 0.3 apart


@dataclass(frozen=True)
class Clock:
    column: Column

    @property
    def is_temporal(self) -> bool:
        return types.is_moment(self.column.type) or self.column.type in ("TIME", "INTERVAL")

    @property
    def is_valid(self) -> bool:
        return self.is_temporal or types.is_number(self.column.type)

    @property
    def _is_exact(self) -> bool:
        return self.is_temporal or types.decimals(self.column.type) == 0

    @property
    def _ticks(self) -> int:
        """In a microsecond."""
        return 1000 if self.column.type == "TIMESTAMP_NS" else 1

    @property
    def time(self) -> str:
        """A BIGINT or a DOUBLE, which is NULL for a time that is not finite."""
        own = self.column.sql
        if self.is_temporal:
            return f"epoch_{'ns' if self._ticks > 1 else 'us'}({own})"
        if self._is_exact:
            fits = types.is_narrow(self.column.type)
            return f"{own if fits else types.within(own, '9e18', self.column.name)}::BIGINT"
        return f"CASE WHEN isfinite({own}) THEN {own}{'::VARCHAR' * (self.column.type == 'FLOAT')}::DOUBLE END"

    def takes(self, duration: Fraction | Interval) -> bool:
        """With dates, a number is one of days."""
        if isinstance(duration, Interval):
            return self.is_temporal and (types.is_moment(self.column.type) or not duration.months)
        return not self.is_temporal or self.column.type == "DATE"

    def after(self, duration: Fraction | Interval, is_short: bool = False) -> str:
        """SQL for the last time that is no more than the duration later; or, with `is_short`, that is less."""
        if not self._is_exact:
            assert isinstance(duration, Fraction)
            slack = f"(abs({self.time}) + {float(duration)!r}::DOUBLE) * {_ROUNDING!r}::DOUBLE"
            return f"{self.time} + {float(duration)!r}::DOUBLE {'-' if is_short else '+'} {slack}"
        if isinstance(duration, Fraction):
            duration *= _DAY if self.is_temporal else 1
            ticks = math.ceil(duration) - 1 if is_short else math.floor(duration)
        elif duration.months or (duration.days and self.column.type == "TIMESTAMP WITH TIME ZONE"):
            own = self.column.sql + "::TIMESTAMP" * (self._ticks > 1)
            return f"{self.time} + (epoch_us({own} + {duration.sql}) - epoch_us({own})) * {self._ticks} - {is_short:d}"
        else:
            ticks = (duration.days * _DAY + duration.microseconds) * self._ticks - is_short
        ticks = min(ticks, 2**63 - 1)
        return f"least({self.time}, {2**63 - 1 - max(ticks, 0)}) + {ticks}"

    def duration(self, ticks: str) -> str:
        """SQL for a DOUBLE difference of times as an INTERVAL, or as a number if the times are numbers."""
        if not self.is_temporal:
            return ticks
        microseconds = f"({ticks} / {self._ticks}e0)::BIGINT"
        return f"to_days(({microseconds} // {_DAY})::INTEGER) + to_microseconds({microseconds} % {_DAY})"


def is_longer(one: Fraction | Interval, other: Fraction | Interval) -> bool:
    """Whatever months they begin in. Beside an interval, a number is one of days."""
    (months, rest), (other_months, other_rest) = (
        (each.months, each.days * _DAY + each.microseconds) if isinstance(each, Interval) else (0, each * _DAY)
        for each in (one, other)
    )
    more = months - other_months
    return min(28 * more, 31 * more) * _DAY + rest > other_rest
