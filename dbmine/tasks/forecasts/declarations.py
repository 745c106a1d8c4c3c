"""What FIND FORECAST takes and gives."""

from fractions import Fraction

from dbmine.tasks.forecasts import plans
from dbmine.tasks.series.inputs import CLAUSES, PERIOD, STEP
from dbmine.tasks.settings import FLAG, INNER_SHARE, Setting, whole
from dbmine.tasks.task import Task

FORECAST = Task(
    phrases=("forecast", "forecasts"),
    help="the next values of each series, with prediction intervals",
    example="FIND FORECAST RELATED TO revenue PER store OVER day FROM takings WITH horizon 14",
    clauses=CLAUSES,
    settings=(
        Setting("horizon", whole(1, 10_000), "how many steps to forecast", 10),
        Setting("level", INNER_SHARE, "the share of values that should fall within the bounds", Fraction(95, 100)),
        PERIOD,
        STEP,
        Setting("history", whole(1), "how many of the latest steps to learn from; default: 5,000, or ten periods"),
        Setting("negative", FLAG, "whether a series that has never been below 0 may be forecast to go there", False),
        Setting("folds", whole(1, 1000), "under EVALUATE: how many origins, a horizon apart", 5),
    ),
    algorithms={
        "ets": "exponential smoothing, with the error, trend and season that AICc chooses",
        "stl": "exponential smoothing after STL has taken out the season; several times as fast",
        "arima": "seasonal ARIMA, with orders chosen stepwise",
        "naive": "seasonal naive: the last period again, or with no season the last value",
    },
    columns={
        "forecast": "the predicted value; the columns of PER and OVER come before it",
        "lower": "the prediction interval's lower bound",
        "upper": "its upper bound",
        "metric": "EVALUATE: what was measured",
        "value": "EVALUATE: on values that the forecast had not seen",
        "baseline": "EVALUATE: the same for USING naive",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(plans.FORECAST, plans.BACKTEST),
    plan=plans.plan_forecast,
    is_evaluable=True,
)

FORECAST_TASKS: tuple[Task, ...] = (FORECAST,)
