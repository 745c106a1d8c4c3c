"""Baum-Welch (Rabiner 1989), with hmmlearn's forward and backward passes.

hmmlearn loops over sequences in Python, so they are laid end to end with a gap between each two. One more state holds
in the gaps and nowhere else: the way out of it is the start distribution, and the way in is equally likely from every
state, so the model is the usual one. The emissions are worked out here, as hmmlearn's own have no missing values, no
events of several rows, and no mixture of categories and numbers.
"""

from dataclasses import dataclass
from math import inf, log, pi
from typing import Any

import numpy as np

from dbmine.extras import imported
from dbmine.kernels.job import Array, Job

_TRIAL_ROUNDS, MAX_ROUNDS = 20, 500
_TOLERANCE = 1e-6  # gain in log-likelihood for each event
_TINY = 1e-10  # added to counts, so that nothing becomes impossible


@dataclass(frozen=True)
class Categories:
    """Its parameters are the probability of each value (row) in each state (column)."""

    places: Array  # of each observation, in the chain
    codes: Array
    values: Array  # by code

    @property
    def freedom(self) -> int:
        return len(self.values) - 1

    def guess(self, states: int, random: np.random.Generator) -> Array:
        weights: Array = np.bincount(self.codes)[:, None] * random.exponential(size=(len(self.values), states))
        weights /= weights.sum(axis=0)
        return weights

    def log_likelihoods(self, parameters: Array) -> Array:
        return np.log(parameters).take(self.codes, axis=0)

    def estimate(self, weights: Array) -> Array:
        counts = np.stack([np.bincount(self.codes, each) for each in weights.T], axis=1) + _TINY
        return counts / counts.sum(axis=0)  # type: ignore[no-any-return]


class Numbers:
    """Its parameters are a row of means and a row of variances, of the standardized values."""

    freedom = 2

    def __init__(self, places: Array, values: Array) -> None:
        size = np.abs(values).max() or 1.0  # squares of huge values would overflow
        centre, spread = (values / size).mean(), (values / size).std()
        self.places, self.centre, self.scale = places, centre * size, spread * size
        self.values = (values / size - centre) / (spread or 1.0)
        # No state may be narrower than the values' resolution, or one that sat on a single value would always win.
        self._floor = max(np.diff(np.unique(self.values)).min(initial=2.0) ** 2 / (2 * pi), 1e-8)

    def guess(self, states: int, random: np.random.Generator) -> Array:
        means = [random.choice(self.values)]
        distances = (self.values - means[0]) ** 2 + _TINY
        for _ in range(1, states):  # as k-means++ does
            means.append(random.choice(self.values, p=distances / distances.sum()))
            distances = np.minimum(distances, (self.values - means[-1]) ** 2 + _TINY)
        return np.array([means, np.maximum(random.uniform(0.1, 1, states), self._floor)])

    def log_likelihoods(self, parameters: Array) -> Array:
        means, variances = parameters[:, :, None]
        return ((self.values - means) ** 2 * (-0.5 / variances) - 0.5 * np.log(2 * pi * variances)).T  # type: ignore[no-any-return]

    def estimate(self, weights: Array) -> Array:
        totals = np.einsum("ij->j", weights) + _TINY
        means = np.einsum("i,ij->j", self.values, weights) / totals
        squares = np.einsum("i,ij->j", self.values**2, weights) / totals
        return np.array([means, np.maximum(squares - means**2, self._floor)])


@dataclass(frozen=True)
class Chain:
    """Places, of which each is an event or a gap. The first and the last are gaps."""

    gaps: Array
    attributes: list[Categories | Numbers]

    @property
    def length(self) -> int:
        return int(self.gaps[-1]) + 1

    @property
    def events(self) -> int:
        return self.length - len(self.gaps)


class _Passes(imported("hmmlearn.base", "series").BaseHMM):  # type: ignore[misc]
    """Takes each place's likelihoods as its data, and keeps what the E step finds."""

    def _init(self, *_: object) -> None:
        """The parameters are given."""

    def _compute_likelihood(self, likelihoods: Array) -> Array:
        return likelihoods

    def _accumulate_sufficient_statistics(self, stats: Any, data: Array, lattice: Array, *passes: Array) -> None:
        super()._accumulate_sufficient_statistics(stats, data, lattice, *passes)
        self.posteriors, self.moves = passes[0], stats["trans"]


class Fit:
    """One run from a random beginning."""

    def __init__(self, chain: Chain, states: int, random: np.random.Generator, is_sticky: bool) -> None:
        self.chain, self.states, self.score, self.has_converged = chain, states, -inf, False
        self.emissions = [each.guess(states, random) for each in chain.attributes]
        self.moves = random.uniform(0.2, 1, (states + 1, states + 1)) + is_sticky * 3 * states * np.eye(states + 1)

    @property
    def bic(self) -> float:
        freedom = self.states**2 - 1 + self.states * sum(each.freedom for each in self.chain.attributes)
        return freedom * log(self.chain.events) - 2 * self.score

    def improve(self, rounds: int, job: Job) -> "Fit":
        for _ in range(rounds):
            if self.has_converged or job.stop[0]:
                break
            before, posteriors = self.score, self.expect()
            self.emissions = [each.estimate(posteriors.take(each.places, axis=0)) for each in self.chain.attributes]
            self.has_converged = self.score - before < _TOLERANCE * self.chain.events
        return self

    def expect(self) -> Array:
        """The probability of each state at each place. It renews the score and the expected moves."""
        likelihoods, offset = self._likelihoods()
        passes = _Passes(self.states + 1, n_iter=1, params="t", init_params="", implementation="scaling")
        onward = self.moves[:, :-1] + _TINY
        passes.startprob_ = np.eye(self.states + 1)[-1]
        passes.transmat_ = np.c_[onward / onward.sum(axis=1, keepdims=True), np.ones(self.states + 1)] / 2
        passes.fit(likelihoods)
        self.score = passes.monitor_.history[-1] + offset + (self.chain.length - 1) * log(2)
        self.moves = passes.moves
        return passes.posteriors[:, :-1]

    def _likelihoods(self) -> tuple[Array, float]:
        """Scaled so that the highest at each place is 1, and the logarithm of all that this took out."""
        logs = np.zeros((self.states, self.chain.length))
        for attribute, parameters in zip(self.chain.attributes, self.emissions, strict=True):
            for state, own in enumerate(attribute.log_likelihoods(parameters).T):
                logs[state] += np.bincount(attribute.places, own, self.chain.length)
        highest = logs.max(axis=0)
        likelihoods = np.zeros((self.chain.length, self.states + 1))
        likelihoods[:, :-1] = np.exp(np.maximum(logs - highest, -200)).T
        likelihoods[self.chain.gaps] = np.eye(self.states + 1)[-1]
        return likelihoods, float(highest.sum())


def best_fit(chain: Chain, states: int, restarts: int, seed: int, job: Job, progress: float) -> Fit:
    """Every beginning gets a few rounds, and the best of them the rest."""
    job.need(
        chain.length * (states + 1) * 64.0 * min(job.threads, restarts), "Ask for fewer states, or mine fewer rows"
    )

    def trial(number: int) -> Fit:
        random = np.random.default_rng([seed, states, number])
        return Fit(chain, states, random, is_sticky=number % 2 == 0).improve(_TRIAL_ROUNDS, job)

    trials = job.map(trial, range(restarts if states > 1 else 1), progress, is_small=chain.length < 10_000)
    best = max(trials, key=lambda fit: fit.score).improve(MAX_ROUNDS - _TRIAL_ROUNDS, job)
    job.check()
    return best
