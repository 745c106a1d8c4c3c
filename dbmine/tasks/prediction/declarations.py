"""What the statements for classification and regression take and give."""

from dataclasses import replace
from functools import partial

from dbmine.language.syntax import Clause
from dbmine.learners.methods import METHODS
from dbmine.tasks.prediction.plans import CROSS_VALIDATE, LEARN, plan_prediction
from dbmine.tasks.prediction.settings import CLASS_SETTINGS, SETTINGS
from dbmine.tasks.similarity.cases import AS_LISTS
from dbmine.tasks.task import Task

CLASS_DISPLAYS = {
    "confusion": "under EVALUATE: the count of each actual and predicted class",
    "roc": "under EVALUATE: the true and false positive rates at each cutoff",
    "lift": "under EVALUATE: the positives in each tenth of the rows, by falling probability",
}
_DISPLAYS = {"tree": "a line for each node of a tree"}
_COLUMNS = {
    "condition": "trees and rules: SQL for the rows that it is about",
    "prediction": "trees and rules: what those rows get",
    "count": "trees and rules: the training cases that it is about",
    "attribute": "ensembles, knn, networks and kernel machines: each attribute",
    "importance": "its share of what the attributes do",
    "term": "linear models: SQL for each term; from a list of text: each of its terms",
    "coefficient": "the term's weight, in its own units",
    "std_error": "the coefficient's standard error",
    "p_value": "of the test that the coefficient is 0",
    "rank": "auto and associative: from 1",
    "method": "auto: each method that was tried",
    "metric": "auto and EVALUATE: what was measured",
    "value": "on rows that the model has not seen",
    "baseline": "the same for always guessing",
}

REGRESSION = Task(
    phrases=("regression",),
    help="a model that predicts a number",
    example="FIND REGRESSION ACCORDING TO gpa FROM students USING linear",
    clauses={
        Clause.ACCORDING_TO: "what to predict",
        Clause.RELATED_TO: "the attributes; default: the other columns, less ids",
        Clause.WEIGHTED_BY: "how many cases each row stands for, or how much it matters",
        Clause.PER: "under EVALUATE or auto: rows with the same key stay in one fold; with distance: they are a series",
        Clause.OVER: "under EVALUATE or auto: test rows come later than training rows; with distance: the time",
        Clause.DISPLAY_AS: "another table than the usual one",
    },
    settings=SETTINGS,
    algorithms={name: method.help for name, method in METHODS.items() if method.regresses},
    columns=_COLUMNS | {"deviation": "trees: of those rows' values", "t_value": "the coefficient over its error"},
    ranking=("_place ASC",),
    is_ranked=True,
    routines=(LEARN, CROSS_VALIDATE, AS_LISTS),
    algorithm_for=lambda settings: "knn" if settings["distance"] else None,
    plan=partial(plan_prediction, False),
    displays=_DISPLAYS,
    is_evaluable=True,
)

CLASSIFICATION = replace(
    REGRESSION,
    phrases=("classification", "classification rules"),
    help="a model that predicts a class",
    example="FIND CLASSIFICATION RULES ACCORDING TO major FROM students WITH max_depth 3",
    settings=(*SETTINGS, *CLASS_SETTINGS),
    algorithms={name: method.help for name, method in METHODS.items() if method.classifies},
    columns=_COLUMNS
    | {
        "confidence": "trees and rules: the share of those cases that have the predicted class",
        "class": "naive_bayes and linear models: the class that a row is about",
        "probability": "naive_bayes: of the condition, given the class",
        "odds_ratio": "logistic: the factor on the odds for one unit of the term",
    },
    plan=partial(plan_prediction, True),
    displays=_DISPLAYS | CLASS_DISPLAYS,
)

PREDICTION = replace(
    CLASSIFICATION,
    phrases=("prediction",),
    help="regression if the target is a number, and otherwise classification",
    example="FIND PREDICTION ACCORDING TO gpa FROM students",
    algorithms={name: method.help for name, method in METHODS.items()},
    columns={**REGRESSION.columns, **CLASSIFICATION.columns},
    plan=partial(plan_prediction, None),
)
