"""What the statements for trends and deviations take and give."""

from dbmine.language.syntax import Clause
from dbmine.tasks.series.inputs import CLAUSES, PERIOD, STEP
from dbmine.tasks.series.plans import FIND_PERIODS, NORMS, STL, plan_deviations, plan_trends
from dbmine.tasks.settings import FLAG, NOT_NEGATIVE, PREFIX, Setting, whole
from dbmine.tasks.task import Task

TRENDS = Task(
    phrases=("trends",),
    help="each time series as a trend, a season and what is left",
    example="FIND TRENDS RELATED TO revenue PER store OVER day FROM takings DISPLAY AS summary",
    clauses=CLAUSES | {Clause.DISPLAY_AS: "another table than the rows"},
    settings=(
        PERIOD,
        STEP,
        Setting("window", whole(2, 10**6), "the steps in a moving average; default: the period"),
        Setting("robust", FLAG, "whether stl gives less weight to outliers"),
        PREFIX,
    ),
    algorithms={
        "moving_average": "a centred moving average, and the mean of each phase about it",
        "least_squares": "a straight line, fitted together with the season",
        "stl": "loess, with a season that may change; needs the extra series",
    },
    columns={
        "trend": "after the row's own columns",
        "seasonal": "what the season adds; 0 if there is none",
        "residual": "the value, less those two",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(FIND_PERIODS, STL),
    plan=plan_trends,
    displays={"summary": "a row for each series: n, step, period, slope per step, direction and p_value"},
    keeps_rows=True,
)

DEVIATIONS = Task(
    phrases=("deviations",),
    help="where a time series leaves its usual course, and where its level shifts",
    example="FIND DEVIATIONS RELATED TO revenue PER store OVER day FROM takings SUCH THAT is_outlier OR is_shift",
    clauses=CLAUSES,
    settings=(
        PERIOD,
        STEP,
        Setting("cutoff", NOT_NEGATIVE, "the score above which a row is an outlier; default 4 or more, by length"),
        PREFIX,
    ),
    algorithms={"decomposition": "a robust fit of a smooth trend, shifts of level and a season"},
    columns={
        "expected": "after the row's own columns; the usual value at its time",
        "outlier_score": "how many standard deviations the value is from that",
        "is_outlier": "whether that is above the cutoff",
        "is_shift": "whether a new level begins here",
    },
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(NORMS,),
    plan=plan_deviations,
    keeps_rows=True,
)

SERIES_TASKS: tuple[Task, ...] = (TRENDS, DEVIATIONS)
