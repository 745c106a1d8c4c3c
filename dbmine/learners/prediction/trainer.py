"""What goes around any method: balancing, self-training, cross-validation and the choice of a method."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from dbmine.errors import counted
from dbmine.kernels.job import Array, Job
from dbmine.kernels.learning.cases import Cases, Outline, shares_of
from dbmine.kernels.learning.folds import Scheme, Split, splits, unpacked
from dbmine.kernels.learning.metrics import Outcomes, all_shares, metrics
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.methods import (
    AUTO,
    CANDIDATES,
    LOWER_IS_BETTER,
    METHODS,
    TEXT_CANDIDATES,
    TEXT_METHODS,
    function_named,
)
from dbmine.learners.prediction.reading import Examples
from dbmine.learners.scorer import Scorer
from dbmine.models.forms.trees import Tree
from dbmine.models.predictor import Predictor
from dbmine.models.row_model import Part

if TYPE_CHECKING:
    from dbmine.learners.documents import Corpus

_SURE = 0.9  # the probability from which self-training believes its own label
_SELF_ROUNDS = 10
_FEW_CELLS = 4000  # of a table whose folds are not worth a second scorer
_CELLS_AT_ONCE = 2**24  # of the folds that are fitted side by side; one that has more can keep the threads busy
_FOLDS, _AUTO_FOLDS = 10, 5
_AUTO_HOLDOUT_ROWS = 100_000  # from here, `auto` judges by one fifth of the rows


@dataclass(frozen=True)
class Trained:
    method: str
    learnt: Learnt
    part: Part
    ranking: Table | None = None  # under `auto`


class Trainer:
    def __init__(self, model: Predictor, settings: Mapping[str, Any], job: Job, corpus: "Corpus | None" = None) -> None:
        self.model, self.settings, self.job, self.corpus = model, settings, job, corpus
        self._scorers: dict[int, Scorer] = {}

    @property
    def scorer(self) -> Scorer:
        """Each thread has its own, as a connection runs one query at a time."""
        return self._scorers.setdefault(threading.get_ident(), Scorer(self.job, self.corpus))

    def train(self, method: str, examples: Examples, notices: list[str]) -> Trained:
        if method == AUTO:
            return self._best(examples, notices)
        cases = examples.cases
        if examples.unlabelled is not None:
            cases = self._self_labelled(method, cases, examples.unlabelled, notices)
        return self.fit(method, cases, notices)

    def tested(self, method: str, examples: Examples, notices: list[str], scheme: Scheme | None = None) -> Outcomes:
        """The outcomes on rows that each model has not seen, all folds together."""
        if examples.keys is None and examples.times is None and not self.settings.get("leave_one_out"):
            examples = replace(examples, cases=unpacked(examples.cases))
        folds = list(self._each_fold(method, examples, scheme or self._scheme(), notices))
        pieces, priors = [piece for piece, _ in folds], [prior for _, prior in folds]
        rows = ("actual", "scores", "choices", "weights")
        joined = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in rows}
        # A fold's prior leans away from just its own rows, unless it is that of their past.
        sizes = [len(piece.actual) for piece in pieces]
        prior = np.mean(priors, axis=0) if examples.times is None else np.repeat(priors, sizes, axis=0)
        return replace(pieces[0], **joined, prior=prior, fold_ends=tuple(accumulate(sizes[:-1])))  # type: ignore[arg-type]

    def _each_fold(
        self, method: str, examples: Examples, scheme: Scheme, notices: list[str]
    ) -> Iterator[tuple[Outcomes, Array]]:
        """Its outcomes and its prior."""
        cases, job = examples.cases, self.job

        def test(split: Split) -> tuple[Outcomes, Array]:
            own = examples.take(split[0])
            return self.outcomes(self.train(method, own, []).part, cases.take(split[1])), own.cases.prior

        cells = self.corpus.counts.nnz if self.corpus else len(cases) * len(cases.columns)
        is_middling = _FEW_CELLS < cells < min(_CELLS_AT_ONCE, job.free_memory / 1000) / job.threads
        # scikit-learn spots a singular fit by a filter of warnings, which another thread's fit could undo.
        at_once = job.threads if is_middling and self.settings.get("penalty") != 0 else 1
        waiting = splits(cases, examples.keys, examples.times, scheme, notices)
        for _ in job.rounds(math.ceil(scheme.most_tests(len(cases)) / at_once)):
            own = list(islice(waiting, at_once))
            yield from job.aside(lambda own, _: job.map(test, own, is_small=2 * len(own) < job.threads), own)

    def outcomes(self, part: Part, cases: Cases) -> Outcomes:
        model, weights = self.model, np.ones(len(cases)) if cases.counts is None else cases.counts
        scores, choices = self.scorer.scores(model, part, cases.columns)
        return Outcomes(cases.target, scores, choices, weights, model.classes, model.prior, model.cutoff, model.cost)

    def _scheme(self, default: Scheme = Scheme(folds=_FOLDS)) -> Scheme:  # noqa: B008
        given = {each.name: value for each in fields(Scheme) if (value := self.settings.get(each.name))}
        return Scheme(**given) if given.keys() - {"seed"} else replace(default, **given)

    def fit(self, method: str, cases: Outline, notices: list[str]) -> Trained:
        present = np.flatnonzero(cases.prior) if cases.classes else np.empty(0, int)
        if len(present) < cases.classes:
            cases = cases.of_classes(present)
        if self.settings.get("balance"):
            cases = cases.emphasized(1 / (cases.classes * cases.prior))
        if cases.classes == 1 or not cases.varies:
            learnt = _constant(cases)
        else:
            own = (TEXT_METHODS if self.corpus else METHODS)[method].function
            function = function_named(own if isinstance(cases, Cases) else str(METHODS[method].in_parts))
            learnt = function(cases, Lesson(self.settings, self.model.attributes, self.job, notices, self.corpus))
        self.job.check()
        return Trained(method, learnt, Part(learnt.form, tuple(present.tolist())))

    def _self_labelled(self, method: str, cases: Cases, others: Cases, notices: list[str]) -> Cases:
        """Rows that the model is sure of join the training rows, round after round (Yarowsky 1995)."""
        unlabelled = len(others)
        for _ in range(_SELF_ROUNDS):
            if not len(others):
                break
            scores, _ = self.scorer.scores(self.model, self.fit(method, cases, []).part, others.columns)
            shares = all_shares(scores, cases.classes)
            is_sure = shares.max(axis=1) >= _SURE
            if not is_sure.any():
                break
            sure = replace(others, target=shares.argmax(axis=1).astype(np.int32)).take(np.flatnonzero(is_sure))
            cases, others = cases.joined(sure), others.take(np.flatnonzero(~is_sure))
        notices.append(
            f"Self-training labelled {unlabelled - len(others):,} of {counted(unlabelled, 'row')} with no class."
        )
        return cases

    def _best(self, examples: Examples, notices: list[str]) -> Trained:
        classes = self.model.classes
        usual = "cost" if self.model.cost else {0: "rmse", 2: "auc"}.get(classes, "accuracy")
        metric = self.settings.get("metric") or usual
        methods = [name for name in CANDIDATES if (METHODS[name].classifies if classes else METHODS[name].regresses)]
        methods = list(TEXT_CANDIDATES) if self.corpus else methods
        is_large = len(examples.cases) >= _AUTO_HOLDOUT_ROWS
        scheme = self._scheme(Scheme(holdout=0.2) if is_large else Scheme(folds=_AUTO_FOLDS))
        outcomes = [self.tested(method, examples, notices, scheme) for method in methods]
        values = [metrics(each)[metric] for each in outcomes]
        order = _ranked(values, metric in LOWER_IS_BETTER)
        ranking: Table = {
            "rank": np.arange(1, len(order) + 1),
            "method": [methods[at] for at in order],
            "metric": [metric] * len(order),
            "value": [values[at] for at in order],
            "baseline": [metrics(outcomes[0].guessed())[metric]] * len(order),
        }
        return replace(self.train(methods[order[0]], examples, notices), ranking=ranking)


def _ranked(values: Sequence[float], is_lower_better: bool) -> list[int]:
    keys = [math.inf if math.isnan(value) else float(f"{value if is_lower_better else -value:.9g}") for value in values]
    return sorted(range(len(values)), key=keys.__getitem__)


def _constant(cases: Outline) -> Learnt:
    """For rows of one class, or with nothing to tell them apart. Its table has one row, whatever the method's shape."""
    shares = shares_of(cases)
    scores = shares[1:] if cases.classes == 2 else shares
    leaf = Tree.leaf(scores, cases.total, cases.deviation_from(scores[0]))
    table: Table = {
        **leaf.drawing(()),
        "condition": ["true"],
        "rank": [1],
        "term": ["(intercept)"],
        "coefficient": [math.nan if cases.classes else scores[0]],
        "class": [shares.argmax()],
        "probability": [shares.max()],
    }
    return Learnt(leaf, lambda: table)
