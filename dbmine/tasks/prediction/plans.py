"""The rows go to one routine, which learns or cross-validates; its findings become the result's columns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dbmine.language.syntax import Clause, Verb
from dbmine.learners.methods import AUTO, METHODS, TEXT_METHODS
from dbmine.models.shapes import shape_named
from dbmine.plan import Column, Routine, Step
from dbmine.prepare import types
from dbmine.prepare.values import kind_of, training_value
from dbmine.quoting import listed
from dbmine.tasks.documents import for_terms, terms_of
from dbmine.tasks.learning import FOUND, STORED, class_value, found_step, inputs_of, stored_steps, weight_value
from dbmine.tasks.prediction.settings import check_settings
from dbmine.tasks.similarity.cases import learning_from_series
from dbmine.tasks.sources import source_of
from dbmine.tasks.task import Findings, Request

LEARN = Routine("learn", "dbmine.learners.prediction.routines:learn", None, FOUND)
CROSS_VALIDATE = Routine("cross_validate", "dbmine.learners.prediction.routines:cross_validate", None, FOUND)


def plan_prediction(has_classes: bool | None, request: Request) -> Findings:
    """With None, the target's type decides."""
    if request.settings["distance"] and Clause.OVER in request.find.clauses:
        return learning_from_series(request, partial(plan_prediction, has_classes))
    target, find = _target(request, has_classes), request.find
    is_kind_open = has_classes is None
    has_classes = not types.is_number(target.type) if has_classes is None else has_classes
    if terms := terms_of(request) if has_classes else None:
        request = for_terms(request, [*TEXT_METHODS, AUTO])
    check_settings(request, has_classes)
    table, inputs, own = (
        _table(request, has_classes, bool(terms)),
        inputs_of(request, target, terms=terms),
        source_of(request, Clause.ACCORDING_TO, target),
    )
    shape = shape_named(table, has_classes)
    inputs.values["target"] = class_value(request, target) if has_classes else f"{target.sql}::DOUBLE"
    inputs.values.update(weight_value(request) | dict(_parting_values(request)))
    inputs.options["settings"]["is_kind_open"] = is_kind_open
    aim = target.name, own.sql, target.type if has_classes else "DOUBLE", own.subject
    options = {"method": request.algorithm, "shape": shape, "target": aim}
    if find.verb is Verb.EVALUATE:
        learning = inputs.steps(CROSS_VALIDATE, {**options, "table": table})
    else:
        routine = replace(LEARN, outputs=STORED) if request.is_stored else LEARN
        if not terms and _can_learn_in_parts(request):
            routine = replace(routine, in_parts="dbmine.learners.parts.prediction:learn")
        learning = inputs.steps(routine, {**options, "is_stored": request.is_stored})
    steps: tuple[Step, ...] = (
        *learning,
        *(stored_steps(request) if request.is_stored else ()),
        found_step("_learnt_found", shape, target.type, request.single(Clause.WEIGHTED_BY)),
    )
    knowledge = "classification" if has_classes else "regression"
    return Findings(steps, inputs.notices, columns=tuple(shape), knowledge=knowledge)


def _can_learn_in_parts(request: Request) -> bool:
    is_plain = not request.settings.get("self_training") and Clause.FOR_EACH not in request.find.clauses
    return is_plain and METHODS[request.algorithm].in_parts is not None


def _target(request: Request, has_classes: bool | None) -> Column:
    target = request.single(Clause.ACCORDING_TO)
    if target is None:
        raise request.refuse(f"{request.task.name} needs ACCORDING TO, to say what to predict.", Clause.ACCORDING_TO)
    if has_classes is False and not types.is_number(target.type) and target.type != '"NULL"':
        advice = (
            "For classes, write FIND CLASSIFICATION; otherwise convert it, as with try_cast(… AS DOUBLE) or epoch(…)."
        )
        raise request.refuse(
            f"REGRESSION predicts a number, and {target.name} is {target.type}. {advice}", Clause.ACCORDING_TO
        )
    return target


def _parting_values(request: Request) -> Iterator[tuple[str, str]]:
    if per := request.listed(Clause.PER):
        known = " AND ".join(f"{column.sql} IS NOT NULL" for column in per)
        yield "key", f"CASE WHEN {known} THEN hash({listed(column.sql for column in per)})::VARCHAR END"
    if over := request.single(Clause.OVER):
        if (kind := kind_of(over)) not in ("number", "moment", "instant", "time", "duration"):
            raise request.refuse(f"OVER needs a time or a number, and {over.name} is {over.type}.", Clause.OVER)
        yield "time", types.present(training_value(over.sql, kind), "DOUBLE")


def _table(request: Request, has_classes: bool, has_terms: bool) -> str:
    display, method = request.display, request.algorithm
    if request.find.verb is Verb.EVALUATE:
        if display == "tree" or (display and not has_classes):
            raise request.refuse(f"This EVALUATE has no {display} to display.", Clause.DISPLAY_AS)
        return display or "metrics"
    if display and (display != "tree" or method != "tree"):
        advice = "is for USING tree" if display == "tree" else "is a test's result: write EVALUATE FIND"
        raise request.refuse(f"DISPLAY AS {display} {advice}.", Clause.DISPLAY_AS)
    if has_terms and method != AUTO:
        return "telling terms"
    return display or (
        "importance" if request.settings.get("kernel") in ("rbf", "polynomial") else METHODS[method].shape
    )
