"""A routine gets the numbered rows, and gives something for each number; or else a table about them all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dbmine.catalog.reading import CLUSTERS, OUTLIERS
from dbmine.language.syntax import Clause, Verb
from dbmine.learners.methods import CLUSTER_METHODS, OUTLIER_METHODS, WARPING, Method
from dbmine.models.shapes import CLUSTER_EXTRAS, NUMBER, TEXT, TEXTS, WHOLE, Shape, shape_named
from dbmine.plan import Column, Fitting, Kernel, Routine, Sql, Step
from dbmine.prepare.values import is_terms, kind_of
from dbmine.quoting import aliased, listed, name
from dbmine.tasks.documents import for_terms, terms_of
from dbmine.tasks.learning import (
    FOUND,
    STORED,
    Inputs,
    class_value,
    found_step,
    inputs_of,
    refuse_others_settings,
    stored_steps,
)
from dbmine.tasks.similarity.cases import AS_LISTS, check_series_settings, learning_from_series
from dbmine.tasks.task import Findings, Request

_LABELS = {"marks": {"row": "BIGINT", "cluster": "INTEGER", "extra1": "DOUBLE", "extra2": "DOUBLE"}}
_SCORES = {"marks": {"row": "BIGINT", "score": "DOUBLE", "is_outlier": "INTEGER", "reason": "VARCHAR"}}
CLUSTER_ROUTINES = (
    Routine("cluster_rows", "dbmine.learners.clusters.routines:label_rows", None, _LABELS),
    Routine("describe_clusters", "dbmine.learners.clusters.routines:describe", None, FOUND),
    AS_LISTS,
)
_IN_PARTS = "dbmine.learners.parts.clusters"
_SCORING = Routine(
    "score_clusters", f"{_IN_PARTS}:scoring", None, {"scoring": {"query": "VARCHAR"}}, f"{_IN_PARTS}:scoring"
)
OUTLIER_ROUTINES = (
    Routine("screen_rows", "dbmine.learners.outliers.routines:label_rows", None, _SCORES),
    Routine("describe_outliers", "dbmine.learners.outliers.routines:describe", None, FOUND),
)
_MEASURES = {
    "is_medoid": ("BOOLEAN", ("pam", "clara")),
    "is_core": ("BOOLEAN", ("dbscan",)),
    "reachability": ("DOUBLE", ("optics",)),
    "position": ("BIGINT", ("optics",)),
}
_EUCLIDEAN = (None, "euclidean", "mahalanobis")
_CENTRE_TYPES = {"number": "DOUBLE", "vector": "DOUBLE[]"}


def plan_clusters(request: Request) -> Findings:
    if Clause.OVER in request.find.clauses:
        return learning_from_series(request, plan_clusters)
    if Clause.PER in request.find.clauses:
        raise request.refuse("PER makes series of the rows, and needs OVER. For other cases, use GROUP BY.", Clause.PER)
    if terms := terms_of(request):
        request = for_terms(request, ["kmeans"])
    if (is_series := check_series_settings(request)) and request.algorithm == "kmodes":
        raise request.refuse("kmodes is for categories, and not for series.", Clause.USING)
    if request.settings["distance"] == "dtw" and request.algorithm not in WARPING:
        raise request.refuse(f"The distance dtw is for USING {listed(WARPING)}.", Clause.USING)
    method, inputs = request.algorithm, _inputs(request, CLUSTER_METHODS, terms)
    _check_linkage(request)
    display = _display(request)
    if display == "dendrogram":
        if method not in ("agnes", "diana"):
            raise request.refuse("DISPLAY AS dendrogram is for USING agnes or diana.", Clause.DISPLAY_AS)
        if request.is_given("k") and not request.is_stored:
            raise request.refuse("A dendrogram has all merges, so k would change nothing.", "k")
        inputs.options["settings"]["is_uncut"] = not request.is_stored
    can_stream = method == "kmeans" and not (terms or is_series or request.listed(Clause.FOR_EACH))
    if display == "summary":
        return _cluster_summary(request, inputs, can_stream)
    if display:
        return _described(request, inputs, CLUSTER_ROUTINES[1], display, shape_named(display, False), CLUSTERS)
    own = {column.name.lower() for column in request.listed(Clause.FROM)}
    analyzed = {each.text.lower() for each in request.find.listed(Clause.ANALYZE)}
    for measure in sorted(analyzed & _MEASURES.keys()):
        if method not in _MEASURES[measure][1] or measure in own:
            fault = (
                "is the name of a column already" if measure in own else f"is for USING {listed(_MEASURES[measure][1])}"
            )
            raise request.refuse(f"{measure} {fault}.", Clause.ANALYZE)
    measures = {
        each: _MEASURES[each][0] for each in request.mentions() if method in _MEASURES[each][1] and each not in own
    }
    extras = {**CLUSTER_EXTRAS.get(method, {}), **measures}
    values = {"cluster": "m.cluster"} | {each: f"m.extra{at}::{extras[each]}" for at, each in enumerate(extras, 1)}
    hidden = {measure: values.pop(measure) for measure in measures}
    findings = _rows_with(request, inputs, CLUSTER_ROUTINES[0], {"extras": list(extras)}, values, hidden)
    return _scored_in_parts(request, findings) if can_stream else findings


def _scored_in_parts(request: Request, findings: Findings) -> Findings:
    """Rows that are too many for memory get their clusters from the SQL of the model."""
    cases, kernel, found = findings.steps
    assert isinstance(kernel, Kernel)
    selected = aliased(_own_and(request, {"cluster": "cluster"}))

    def as_sql(rows: list[tuple[Any, ...]], _: list[str] | None) -> list[Sql]:
        return [Sql(found.name, f"SELECT _group, _row AS _place, {selected}\nFROM ({rows[0][0]})")]

    return replace(findings, steps=(cases, replace(kernel, fitting=Fitting(_SCORING, as_sql, is_quick=False)), found))


def plan_outliers(request: Request) -> Findings:
    inputs = _inputs(request, OUTLIER_METHODS)
    for first, second in (("contamination", "cutoff"), ("contamination", "fraction"), ("cutoff", "fraction")):
        if request.is_given(first) and request.is_given(second):
            raise request.refuse(f"Give {first} or {second}, not both.", second)
    if display := _display(request):
        if display == "quality" and Clause.ACCORDING_TO not in request.find.clauses:
            raise request.refuse("EVALUATE needs ACCORDING TO, to say which rows are outliers.", Clause.ACCORDING_TO)
        shape = shape_named("norms" if display == "summary" else display, False)
        return _described(request, inputs, OUTLIER_ROUTINES[1], display, shape, OUTLIERS)
    values = {"outlier_score": "m.score", "is_outlier": "m.is_outlier::BOOLEAN", "reason": "m.reason"}
    is_by_score = Clause.SUCH_THAT not in request.find.clauses and not request.find.listed(Clause.TOP)
    told = (request.top or 0) * (1 if is_by_score else 2**31)  # or else any row may be among the top
    findings = _rows_with(request, inputs, OUTLIER_ROUTINES[0], {"top": told}, values, {})
    oddest = f"{name((request.settings['prefix'] or '') + 'outlier_score')} DESC"
    return replace(findings, ties=(oddest,) * bool(request.top))


def _inputs(request: Request, methods: Mapping[str, Method], terms: Column | None = None) -> Inputs:
    refuse_others_settings(request, methods)
    distance, target = request.settings["distance"], request.single(Clause.ACCORDING_TO)
    if distance and distance not in (allowed := methods[request.algorithm].distances or (distance,)):
        raise request.refuse(f"{request.algorithm} takes the distances {listed(allowed)}.", "distance")
    if request.is_given("power") and distance != "minkowski":
        raise request.refuse("power is for distance minkowski.", "power")
    if target and request.find.verb is not Verb.EVALUATE:
        raise request.refuse("ACCORDING TO is what a test compares with. Write EVALUATE FIND.", Clause.ACCORDING_TO)
    inputs = inputs_of(request, target, terms=terms)
    inputs.values.update({"row": "_row"} | ({"target": class_value(request, target)} if target else {}))
    return inputs


def _check_linkage(request: Request) -> None:
    if request.settings["linkage"] in ("ward", "centroid") and request.settings["distance"] not in _EUCLIDEAN:
        raise request.refuse(f"linkage {request.settings['linkage']} needs the Euclidean distance.", "linkage")


def _display(request: Request) -> str | None:
    """A stored model keeps a summary, and not its rows."""
    if request.find.verb is Verb.EVALUATE:
        if request.display:
            raise request.refuse(f"This EVALUATE has no {request.display} to display.", Clause.DISPLAY_AS)
        return "quality"
    return request.display or ("summary" if request.is_stored else None)


def _rows_with(
    request: Request,
    inputs: Inputs,
    routine: Routine,
    options: Mapping[str, object],
    added: Mapping[str, str],
    measures: Mapping[str, str],
) -> Findings:
    """Looking each row up in one list would spare the join, but DuckDB copies such a list for each chunk of rows."""
    values = _own_and(request, added)
    joined = f"{request.rows} r JOIN _learnt_marks m ON m.row = r._row"
    found = f"SELECT r._group, r._row AS _place, {aliased({**values, **measures})}\nFROM {joined}"
    steps = (*inputs.steps(routine, {"method": request.algorithm, **options}), Sql("_found", found))
    return Findings(steps, inputs.notices, columns=tuple(values), are_rows=True)


def _own_and(request: Request, added: Mapping[str, str]) -> dict[str, str]:
    own, prefix = request.listed(Clause.FROM), request.settings["prefix"] or ""
    request.refuse_clash([*(column.name for column in own), *(prefix + column for column in added)])
    return {column.name: column.sql for column in own} | {prefix + column: value for column, value in added.items()}


def _described(
    request: Request, inputs: Inputs, routine: Routine, display: str, shape: Shape, knowledge: str
) -> Findings:
    if Clause.ANALYZE in request.find.clauses:
        raise request.refuse("ANALYZE adds to the rows, and this result has others.", Clause.ANALYZE)
    options = {"method": request.algorithm, "display": display, "shape": shape, "is_stored": request.is_stored}
    steps: tuple[Step, ...] = (
        *inputs.steps(replace(routine, outputs=STORED) if request.is_stored else routine, options),
        *(stored_steps(request) if request.is_stored else ()),
        found_step("_learnt_found", shape),
    )
    return Findings(steps, inputs.notices, columns=tuple(shape), knowledge=knowledge)


def _cluster_summary(request: Request, inputs: Inputs, can_stream: bool) -> Findings:
    """The routine gives each centre as text."""
    prefix = request.settings["prefix"] or ""
    shape = {"cluster": WHOLE, "size": WHOLE, "share": NUMBER, "traits": TEXT}
    values = {prefix + column: column for column in shape} | {prefix + "cluster": "cluster::INTEGER"}
    for column in inputs.attributes:
        if is_terms(column):
            shape["terms"], values[prefix + "terms"] = TEXTS, "terms"
            continue
        shape[f"centre {column.name}"] = TEXT
        values[column.name + "_centre" * (column.name.lower() in values)] = (
            f"try_cast({name(f'centre {column.name}')} AS {_centre_type(column)})"
        )
    del inputs.values["row"]
    routine = replace(CLUSTER_ROUTINES[1], in_parts=f"{_IN_PARTS}:describe" if can_stream else None)
    findings = _described(request, inputs, routine, "summary", shape, CLUSTERS)
    typed = f"SELECT _group, _place, {aliased(values)} FROM _found"
    return replace(findings, steps=(*findings.steps, Sql("_typed", typed)), columns=tuple(values))


def _centre_type(column: Column) -> str:
    return _CENTRE_TYPES.get(kind_of(column) or "", column.type)
