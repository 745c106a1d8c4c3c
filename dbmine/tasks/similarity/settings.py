"""The settings of a distance between series, which searches, clusters and classifiers share."""

from fractions import Fraction

from dbmine.language.syntax import Value
from dbmine.tasks.settings import SHARE, Range, Setting, SettingValue, whole
from dbmine.tasks.task import Request

_WIDEST = 2**31 - 1


def _band(given: Value) -> SettingValue | None:
    """Periods from 1 up, and a share below that."""
    if not given.is_percentage and (periods := whole(0).convert(given)) is not None:
        return periods
    share = SHARE.convert(given)
    return _WIDEST if share == Fraction(1) else share


BAND = Setting(
    "band",
    Range("a whole number of periods, or a share of the length such as 10%", _band),
    "how far dtw may shift a period; default: any distance",
)


def check_band(request: Request) -> None:
    if request.is_given("band") and request.settings["distance"] != "dtw":
        raise request.refuse("band is for distance dtw.", "band")
