"""How positions on a scale of numbers or of time are rounded and written."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from dbmine.kernels.job import Array

Position = int | float

_FOREVER = 2**63 - 1
_EXACT = Context(prec=40)


class Scale:
    """Numbers."""

    def is_finite(self, values: Array) -> Array:
        return np.asarray(np.isfinite(values))

    def text(self, value: Position) -> str:
        return repr(value + 0)  # adding 0 turns -0.0 into 0.0

    def edge_text(self, edge: Position) -> str:
        return self.text(edge).removesuffix(".0")

    def roundest(self, below: Position, above: Position) -> Position:
        """The value with the fewest digits in (below, above]."""
        if below < 0 <= above:
            return type(above)(0)
        exact = Decimal(repr(above))
        for power in range(exact.adjusted() + 1, exact.adjusted() - 20, -1):
            if (edge := _rounded(above, power, ROUND_FLOOR)) > below:
                return edge
        return above

    def around(self, least: Position, most: Position) -> tuple[Position, Position]:
        """The ends of a range, rounded outwards to three digits of its width."""
        return outwards(least, most, (Decimal(repr(most)) - Decimal(repr(least))).adjusted() - 2)


class Flags(Scale):
    """0 and 1, for false and true."""

    def text(self, value: Position) -> str:
        return "true" if value else "false"


class Moments(Scale):
    """Microseconds since 1970. The ends of the range are DuckDB's infinities."""

    def is_finite(self, values: Array) -> Array:
        return np.abs(values) < _FOREVER

    def text(self, value: Position) -> str:
        if abs(value) == _FOREVER:
            return "infinity" if value > 0 else "-infinity"
        text = str(np.datetime64(int(value), "us")).replace("T", " ")
        return text.rstrip("0").rstrip(".").removesuffix(" 00:00:00")

    def edge_text(self, edge: Position) -> str:
        return self.text(edge)

    def roundest(self, below: Position, above: Position) -> Position:
        moment = np.datetime64(int(above), "us")
        starts = (moment.astype(f"M8[{unit}]").astype("M8[us]").astype(int) for unit in ("Y", "M", "D", "h", "m", "s"))
        return next((int(start) for start in starts if start > below), above)

    def around(self, least: Position, most: Position) -> tuple[Position, Position]:
        return least, most


class Instants(Moments):
    """Moments that have a zone. They are written in UTC, and say so."""

    def text(self, value: Position) -> str:
        text = super().text(value)
        return text if abs(value) == _FOREVER else text + " 00:00:00" * (" " not in text) + "+00"


class Times(Moments):
    """Microseconds since midnight."""

    def text(self, value: Position) -> str:
        return super().text(value).partition(" ")[2] or ("24:00:00" if value else "00:00:00")


SCALES = {"number": Scale(), "flag": Flags(), "moment": Moments(), "time": Times()}


def scale_of(kind: str) -> Scale:
    """For writing a value of one of the kinds that `prepare.values` has."""
    return Instants() if kind == "instant" else SCALES.get(kind, SCALES["number"])


def outwards(least: Position, most: Position, power: int) -> tuple[Position, Position]:
    """To multiples of that power of ten."""
    return _rounded(least, power, ROUND_FLOOR), _rounded(most, power, ROUND_CEILING)


def _rounded(value: Position, power: int, rounding: str) -> Position:
    return type(value)(Decimal(repr(value)).quantize(Decimal(f"1e{power}"), rounding, _EXACT))
