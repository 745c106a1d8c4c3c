"""What the statements that prepare rows take."""

from dataclasses import replace

from dbmine.language.syntax import Clause
from dbmine.tasks.settings import FLAG, POSITIVE, PREFIX, SEED, Setting, one_of, whole
from dbmine.tasks.task import Task
from dbmine.tasks.transforms import expressions
from dbmine.tasks.transforms.plans import FIT, FIT_GAPS, Transform
from dbmine.tasks.transforms.sample import plan_sample

_RELATED = {Clause.RELATED_TO: "the columns to change; default: all that suit, less ids"}
_ORDERED = ("number", "moment", "instant", "time")

SCALING = Task(
    phrases=("scaling", "normalization"),
    help="the rows, with their numbers on one scale",
    example="FIND SCALING FROM students USING minmax",
    clauses=_RELATED,
    settings=(),
    algorithms={
        "zscore": "less the mean, over the population's deviation",
        "minmax": "from 0 to 1",
        "decimal": "over the least power of ten that brings all under 1",
    },
    columns={},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(FIT,),
    plan=Transform(("number",), expressions.scaled).plan,
    keeps_rows=True,
)

IMPUTATION = replace(
    SCALING,
    phrases=("imputation",),
    help="the rows, with their missing values filled in",
    example="FIND IMPUTATION ACCORDING TO major FROM students",
    clauses=_RELATED | {Clause.ACCORDING_TO: "fill in from the rows of the same class"},
    algorithms={
        "median": "for numbers and dates; the commonest value for categories",
        "mean": "the same, with the mean",
        "mode": "the commonest value",
        "model": "what a linear model of the other columns predicts",
    },
    routines=(FIT, FIT_GAPS),
    plan=Transform((*_ORDERED, "duration", "text", "flag", "other"), expressions.imputed).plan,
)

BINS = replace(
    SCALING,
    phrases=("bins", "discretization"),
    help="the rows, with their numbers and dates in bins",
    example="FIND BINS RELATED TO gpa FROM students WITH bins 3",
    clauses=_RELATED | {Clause.ACCORDING_TO: "the class, for USING entropy"},
    settings=(
        Setting("bins", whole(2, 1000), "how many", 4),
        Setting(
            "smoothing", one_of("mean", "boundary"), "gives the bin's mean or its nearer end, in place of its label"
        ),
    ),
    algorithms={
        "equal_depth": "about as many rows in each; equal values are never parted",
        "equal_width": "ranges of one width",
        "clustering": "the least squared distance to the bins' means",
        "entropy": "cut where the classes change",
    },
    plan=Transform(_ORDERED, expressions.binned).plan,
)

COMPONENTS = replace(
    SCALING,
    phrases=("components", "principal components"),
    help="the rows, with the principal components of their numbers",
    example="FIND COMPONENTS FROM students DISPLAY AS summary",
    clauses=_RELATED | {Clause.DISPLAY_AS: "another table than the rows"},
    settings=(
        Setting("k", whole(1, 1000), "how many", 2),
        Setting("scaling", one_of("zscore", "none"), "of the numbers first", "zscore"),
        PREFIX,
    ),
    algorithms={"pca": "the eigenvectors of the covariances"},
    columns={"component_1": "and so on, up to k"},
    plan=Transform(("number",), expressions.components).plan,
    displays={"summary": "each component's variance, its share of all, and each attribute's loading"},
)

WAVELETS = replace(
    SCALING,
    phrases=("wavelets",),
    help="the rows, with the wavelet coefficients of their numbers",
    example="FIND WAVELETS RELATED TO gpa, family_income FROM students",
    settings=(Setting("k", whole(1), "keeps so many of the largest, and makes the others 0"), PREFIX),
    algorithms={"haar": "orthonormal sums and differences"},
    columns={"coefficients": "a list, the coarsest first"},
    plan=Transform(("number", "vector"), expressions.wavelets, fitted=expressions.may_be_ids).plan,
)

SAMPLE = replace(
    SCALING,
    phrases=("sample",),
    help="some of the rows, the same ones each time",
    example="FIND SAMPLE ACCORDING TO major FROM students WITH fraction 10%",
    clauses={Clause.ACCORDING_TO: "the strata, each of which gets its share"},
    settings=(
        Setting("size", whole(1, 10**9), "how many rows"),
        Setting("fraction", POSITIVE, "what share of them"),
        Setting("replacement", FLAG, "whether a row can be drawn again", False),
        SEED,
    ),
    algorithms={},
    routines=(),
    plan=plan_sample,
    takes_whole_rows=True,
    lacks=frozenset({Clause.USING}),
)
