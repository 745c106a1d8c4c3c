"""Forms that take a row as a document: a list of the codes of its terms, from 0."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.kernels.job import Array
from dbmine.models.attributes import Attribute
from dbmine.models.forms.form import FOUND, LOGISTIC, Form, Scope, linked
from dbmine.quoting import let

_MOST_REASONS = 3


def term_codes(source: str, vocabulary: Sequence[str], scope: Scope) -> str:
    """SQL for the codes of a list's known terms.

    DuckDB searches a MAP from end to end, and a join would disturb the rows' order, so this is a hash table. Its hash
    is MD5, which no version of DuckDB can change.
    """
    mask = (1 << len(vocabulary).bit_length()) - 1
    digests = b"".join(hashlib.md5(term.encode(), usedforsecurity=False).digest()[:4] for term in vocabulary)
    buckets = (np.frombuffer(digests, "<u4") & mask).astype(int)
    table = scope.array(np.argsort(buckets, kind="stable"), np.bincount(buckets, minlength=mask + 1).cumsum())
    bucket = f"{table}[(md5_number(_word) & {mask})::BIGINT + 1]"
    same = f"list_filter({bucket}, lambda _code: {scope.words(vocabulary)}[_code + 1] = _word)"
    return f"coalesce(flatten(list_transform({source}::VARCHAR[], lambda _word: {same})), [])"


@dataclass(frozen=True)
class OfTerms(Form):
    rarities: Array  # [term]: the inverse document frequency, and 0 if unseen. Empty if terms are just counted

    def with_vector(self, codes: str, body: str, scope: Scope) -> str:
        """The body reads the document's different terms as `_codes`, and their weights as `_amounts`."""
        amounts = "map_values(_bag)::DOUBLE[]"
        if len(self.rarities):
            own = f"(1 + ln(_entry.value)) * {scope.array(self.rarities)}[_entry.key + 1]"
            length = "greatest(sqrt(list_dot_product(_raw, _raw)), 1e-300)"
            scaled = let("_length", length, "list_transform(_raw, lambda _amount: _amount / _length)")
            amounts = let("_raw", f"list_transform(map_entries(_bag), lambda _entry: {own})", scaled)
        bag = f"coalesce(list_histogram({codes}), MAP {{}})"
        return let("_bag", bag, let("_codes", "map_keys(_bag)", let("_amounts", amounts, body)))

    def products(self, weights: Array, scope: Scope) -> str:
        """SQL for the vector's product with each row of [row, term]."""
        own = f"list_transform(_codes, lambda _code: {scope.array(weights.ravel())}[_start + _code + 1])"
        starts = f"range(0, {weights.size}, {weights.shape[1]})"
        return f"list_transform({starts}, lambda _start: list_dot_product(_amounts, {own}))"

    def heaviest(self, amounts: str, attribute: Attribute, scope: Scope) -> str:
        """SQL for the terms that have the highest of some amounts."""
        order = f"list_filter(list_grade_up(_parts, 'DESC')[:{_MOST_REASONS}], lambda _at: _parts[_at] > 0)"
        words = scope.words(attribute.categories)
        return let("_parts", amounts, f"list_transform({order}, lambda _at: {words}[_codes[_at] + 1])")


@dataclass(frozen=True)
class TermWeights(OfTerms):
    """A linear model."""

    weights: Array  # [output, term]
    biases: Array

    def score(self, values: Sequence[str], scope: Scope) -> str:
        margins, outputs = self.with_vector(values[0], self._margins(scope), scope), len(self.biases)
        return linked(f"{margins}[1]" if outputs == 1 else margins, outputs, LOGISTIC)

    def reasons(self, values: Sequence[str], scope: Scope, attributes: Sequence[Attribute]) -> str:
        """The terms that speak most for the likeliest class."""
        weights = np.vstack([-self.weights, self.weights]) if len(self.biases) == 1 else self.weights
        leads = scope.array((weights - weights.mean(axis=0)).ravel())
        best = "(_all[1] >= 0)::INTEGER" if len(self.biases) == 1 else "list_position(_all, list_max(_all)) - 1"
        own = f"_amounts[_place] * {leads}[_best * {weights.shape[1]} + _code + 1]"
        terms = self.heaviest(f"list_transform(_codes, lambda _code, _place: {own})", attributes[0], scope)
        return self.with_vector(values[0], let("_best", let("_all", self._margins(scope), best), terms), scope)

    def _margins(self, scope: Scope) -> str:
        own = f"_product + {scope.array(self.biases)}[_output]"
        return f"list_transform({self.products(self.weights, scope)}, lambda _product, _output: {own})"


@dataclass(frozen=True)
class TermNeighbours(OfTerms):
    """The different training documents, as a compressed sparse matrix of [document, term]."""

    needs_kernel = True

    starts: Array
    codes: Array
    amounts: Array
    rows: Array  # [document]: how many it stands for
    votes: Array  # [document, class]
    count: int

    def score(self, values: Sequence[str], scope: Scope) -> str:
        return FOUND if self.votes.shape[1] > 2 else f"{FOUND}[2]"

    def reasons(self, values: Sequence[str], scope: Scope, attributes: Sequence[Attribute]) -> str:
        """The terms that weigh most in the search."""
        return self.with_vector(values[0], self.heaviest("_amounts", attributes[0], scope), scope)


@dataclass(frozen=True)
class TermCentres(OfTerms):
    """A document goes with the centre of the highest cosine, and is noise if it shares no term with any."""

    centres: Array  # [cluster, term]

    def score(self, values: Sequence[str], scope: Scope) -> str:
        nearest = "[CASE WHEN list_max(_all) > 0 THEN list_position(_all, list_max(_all)) - 1 ELSE -1 END::DOUBLE]"
        rounded = f"list_transform({self.products(self.centres, scope)}, lambda _cosine: round(_cosine, 12))"
        return self.with_vector(values[0], let("_all", rounded, nearest), scope)
