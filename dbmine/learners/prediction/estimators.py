"""Logistic regression, support vector machines and networks: scikit-learn fits them, and their weights are kept."""

import math
from copy import deepcopy
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, ndtr

from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases
from dbmine.kernels.learning.design import Design, Inverse
from dbmine.learners.encoding import design_of, encoding_of, in_own_units, term_names, unit_change
from dbmine.learners.lesson import Learnt, Lesson, Table
from dbmine.learners.library import fitted
from dbmine.learners.prediction.linear import independent_terms
from dbmine.models.forms.form import IDENTITY, LOGISTIC
from dbmine.models.forms.vectors import Encoding, Layers, SupportVectors

MAX_KERNEL_ROWS = 50_000
_NEWTON_WEIGHTS = 500  # beyond this many, a step of Newton's method costs more than it saves
_SEPARATING = 12  # log odds for one standard deviation or one category
_EARLY_STOPPING_ROWS = 10_000
_PLATT_ROWS = 2000  # that a kernel machine's probabilities are fitted to
_SPARSE_FROM = 64  # indicators


def _design(cases: Cases, lesson: Lesson, encoding: Encoding, may_be_sparse: bool = True) -> Design:
    cells = len(encoding.factors) + min(len(encoding.indicators), _SPARSE_FROM if may_be_sparse else encoding.width)
    lesson.job.need(32 * len(cases) * cells, "Use fewer rows or attributes")
    return design_of(encoding, cases.columns)


def _matrix(design: Design) -> Any:
    return design.sparse() if design.width - len(design.numbers) >= _SPARSE_FROM else design.dense()


def fit_logistic(cases: Cases, lesson: Lesson) -> Learnt:
    """Minimizes the log loss plus `penalty` times half the squares of the standardized coefficients."""
    from sklearn.linear_model import LogisticRegression

    encoding, penalty = encoding_of(cases, lesson, lesson.setting("degree", 1), True), lesson.setting("penalty", 1)
    design = _design(cases, lesson, encoding)
    products = design.products(np.ones(len(cases)) if cases.counts is None else cases.counts)
    design = design.only(kept := independent_terms(products[:-1, :-1], encoding, lesson))
    is_small = (design.width - 1) * (cases.classes if cases.classes > 2 else 1) <= _NEWTON_WEIGHTS
    solver = {"solver": "newton-cholesky", "tol": 1e-9} if is_small else {"solver": "newton-cg", "tol": 1e-6}
    estimator = LogisticRegression(C=1 / (penalty or 1e-9), **solver)
    fitted(estimator, _matrix(design), cases.target, sample_weight=cases.weights)
    weights = np.zeros((len(estimator.coef_), len(kept)))
    weights[:, kept] = np.column_stack([estimator.intercept_, estimator.coef_])
    if not penalty and np.abs(estimator.coef_).max() > _SEPARATING:
        lesson.notices.append("Some terms part the classes fully, so their coefficients have no bound. Give a penalty.")

    @np.errstate(all="ignore")
    def table() -> Table:
        """With over two classes there is no one contrast to test, and guessed labels are no evidence."""
        coefficients, errors = _coefficients(encoding, weights, lesson), np.full(weights.size, math.nan)
        if cases.classes == 2 and not lesson.settings.get("self_training"):
            margins = design.margins(weights[0, kept])
            curvature = design.products(expit(margins) * expit(-margins) * cases.all_weights)[:-1, :-1]
            added = penalty * (np.arange(design.width) > 0) + 1e-15 * curvature.diagonal() + 1e-100
            inverse = Inverse(curvature, design.exclusive, added)
            errors[kept] = np.sqrt(inverse.diagonal(unit_change(encoding, lesson.attributes, kept)))
        values = np.asarray(coefficients["coefficient"])
        tests = {"std_error": errors, "p_value": 2 * ndtr(-np.abs(values / errors))}
        return {**coefficients, **tests, "odds_ratio": np.exp(values)}

    return Learnt(_one_layer(encoding, weights), table)


def fit_svm(cases: Cases, lesson: Lesson) -> Learnt:
    """One machine for each class against the rest. A probability is the link of its margin times one fitted factor."""
    from sklearn.svm import SVC

    cases, kernel, cost = cases.in_fixed_order(), lesson.setting("kernel", "linear"), 1 / lesson.setting("penalty", 1)
    if kernel == "linear":
        encoding = encoding_of(cases, lesson, has_reference=True)
        weights = linear_machines(_matrix(_design(cases, lesson, encoding)), cases, lesson)
        return Learnt(_one_layer(encoding, weights), lambda: _coefficients(encoding, weights, lesson))
    if len(cases) > MAX_KERNEL_ROWS:
        what = f"A kernel machine takes at most {MAX_KERNEL_ROWS:,} rows, as its time grows with their square"
        raise lesson.job.past_limit(what, "Write kernel linear, USING boosting or USING SAMPLE")
    encoding = encoding_of(cases, lesson)
    terms = np.ascontiguousarray(_design(cases, lesson, encoding, may_be_sparse=False).dense())
    gamma = lesson.setting("gamma", 1 / (encoding.width * terms.var()))
    degree = lesson.setting("degree", 3) if kernel == "polynomial" else 0
    some = np.arange(0, len(cases), math.ceil(len(cases) / _PLATT_ROWS))

    def fit(positive: int) -> tuple[Array, float, Array]:
        machine = SVC(C=cost, kernel="poly" if degree else "rbf", degree=degree, gamma=gamma, coef0=1, max_iter=10**7)
        fitted(machine, terms, cases.target == positive, sample_weight=cases.weights)
        own = np.zeros(len(cases))
        own[machine.support_] = machine.dual_coef_[0]
        return own, machine.intercept_[0], machine.decision_function(terms[some])

    machines = lesson.job.map(fit, range(cases.classes == 2, cases.classes), progress=1)
    duals, biases, margins = map(np.array, zip(*machines, strict=True))
    factor, used = _sharpness(margins.T, cases.take(some)), duals.any(axis=0)
    form = SupportVectors(encoding, terms[used], duals[:, used] * factor, biases * factor, gamma, degree)
    return Learnt(form, figures={"support_vectors": used.sum(), "gamma": gamma})


def linear_machines(terms: Any, cases: Cases, lesson: Lesson) -> Array:
    """[output, term], with the bias first. Each class is fitted by itself, so that they share the threads."""
    from sklearn.svm import LinearSVC

    def fit(positive: int) -> Array:
        machine = LinearSVC(C=1 / lesson.setting("penalty", 1), dual=False)
        fitted(machine, terms, cases.target == positive, sample_weight=cases.weights)
        return np.append(machine.intercept_, machine.coef_)

    weights: Array = np.array(lesson.job.map(fit, range(cases.classes == 2, cases.classes), progress=1))
    weights *= _sharpness(terms @ weights[:, 1:].T + weights[:, 0], cases)
    return weights


def _sharpness(margins: Array, cases: Cases) -> float:
    """Platt's scaling with no offset, so that the most probable class is still the machine's own."""
    margins = np.vstack([np.zeros(len(margins)), margins.T]) if cases.classes == 2 else margins.T.copy()
    margins -= margins.max(axis=0)
    doubt, weights = cases.classes / (len(cases) + cases.classes), cases.all_weights
    true = (1 - doubt) * margins[cases.target, np.arange(len(cases))] + doubt * margins.mean(axis=0)

    def loss(power: float) -> float:
        return float(((np.log(np.exp(margins * 2**power).sum(axis=0)) - true * 2**power) * weights).sum())

    return float(2 ** minimize_scalar(loss, bounds=(-6, 6), method="bounded", options={"xatol": 1e-3}).x)


def fit_network(cases: Cases, lesson: Lesson) -> Learnt:
    """Back-propagation with Adam. On a large table it stops once a tenth that it holds out no longer improves."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    cases = cases.in_fixed_order()
    encoding = encoding_of(cases, lesson)
    rarest = np.bincount(cases.target).min() if cases.classes else len(cases)
    holds_out = bool(len(cases) >= _EARLY_STOPPING_ROWS and rarest >= 20)
    network = (MLPClassifier if cases.classes else MLPRegressor)(
        hidden_layer_sizes=(lesson.setting("units", 100),) * lesson.setting("layers", 1),
        alpha=lesson.setting("penalty", 0.1 if cases.classes else 0.01),
        learning_rate_init=lesson.setting("learning_rate", 0.001 if len(cases) > 500 else 0.01),
        max_iter=lesson.setting("epochs", 200),
        early_stopping=holds_out and not cases.classes,
        random_state=np.random.RandomState(lesson.setting("seed", 0)),
    )
    centre, scale = (0, 1) if cases.classes else (cases.prior[0], cases.target.std() or 1)
    target = cases.target if cases.classes else (cases.target - centre) / scale
    terms = _matrix(_design(cases, lesson, encoding))
    if holds_out and cases.classes:
        _fit_while_loss_falls(network, terms, cases, lesson)
    else:
        fitted(network, terms, target, sample_weight=cases.weights)
    weights, biases = [each.T for each in network.coefs_], list(network.intercepts_)
    weights[-1], biases[-1] = weights[-1] * scale, biases[-1] * scale + centre
    sizes, flat = np.array([encoding.width, *map(len, biases)]), np.concatenate([each.ravel() for each in weights])
    form = Layers(encoding, sizes, flat, np.concatenate(biases), LOGISTIC if cases.classes else IDENTITY)
    return Learnt(form, figures={"epochs": len(network.loss_curve_)})


def _fit_while_loss_falls(network: Any, terms: Any, cases: Cases, lesson: Lesson) -> None:
    """scikit-learn's own early stopping watches accuracy, which stands still for long where a class is rare."""
    is_held = np.arange(len(cases)) % 10 == 0  # rows that are the same lie together, so a run could have all of a kind
    rest, held = (np.flatnonzero(each) for each in (~is_held, is_held))
    training, tests, target = terms[rest], terms[held], cases.target[rest]
    weights, least, idle = None if cases.weights is None else cases.weights[rest], math.inf, 0
    for _ in lesson.job.rounds(network.max_iter):
        fitted(network, training, target, call="partial_fit", classes=np.arange(cases.classes), sample_weight=weights)
        shares = network.predict_proba(tests)[np.arange(len(held)), cases.target[held]]
        loss = -np.average(np.log(shares + 1e-15), weights=cases.all_weights[held])
        idle = 0 if loss < least - network.tol else idle + 1
        if loss < least:
            least, best = loss, deepcopy((network.coefs_, network.intercepts_))
        if idle > network.n_iter_no_change:
            break
    network.coefs_, network.intercepts_ = best


def _one_layer(encoding: Encoding, weights: Array) -> Layers:
    """`weights` has a row for each output, with the bias first."""
    return Layers(encoding, np.array([encoding.width, len(weights)]), weights[:, 1:].ravel(), weights[:, 0], LOGISTIC)


def _coefficients(encoding: Encoding, weights: Array, lesson: Lesson) -> Table:
    classes = np.arange(len(weights)) + (len(weights) == 1)
    return {
        "term": term_names(encoding, lesson.attributes) * len(weights),
        "coefficient": in_own_units(encoding, lesson.attributes, weights).ravel(),
        "class": classes.repeat(encoding.width + 1),
    }
