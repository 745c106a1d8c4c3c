"""Finds the parts of SUCH THAT that can prune the search.

A part's constraints only need to follow from it: SUCH THAT still filters the result, as it was typed. So whatever is
not recognised here costs time, and never changes an answer.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from dbmine.language.origins import unmarked
from dbmine.language.tokens import Kind, Tokens, tokenize
from dbmine.tasks.associations.constraints import Constraint, at_least, at_most
from dbmine.tasks.associations.thresholds import Bound

Range = tuple[int, int]

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "==": "="}
_SET_FUNCTIONS = {
    **dict.fromkeys(("LIST_CONTAINS", "LIST_HAS", "ARRAY_CONTAINS", "ARRAY_HAS", "CONTAINS"), "contains"),
    **dict.fromkeys(("LIST_HAS_ANY", "ARRAY_HAS_ANY"), "&&"),
    **dict.fromkeys(("LIST_HAS_ALL", "ARRAY_HAS_ALL"), "@>"),
}
_LENGTH = re.compile(r"(?:LEN|LENGTH|ARRAY_LENGTH) \( (\w+) \)")
# Short enough for doubles to agree.
_THRESHOLD = re.compile(r"(CONFIDENCE|LIFT) (>=?) ([0-9]{1,6}(?:\.[0-9]{1,4})?|\.[0-9]{1,4})")
_CONSTANT_SYMBOLS = frozenset({*"[](),+-*/", "::"})
_CONSTANT_WORDS = frozenset({"TRUE", "FALSE", "NULL", "DATE", "TIME", "TIMESTAMP", "INTERVAL", "ARRAY"})


@dataclass(frozen=True)
class SetMeasure:
    """Such as total(price)."""

    function: str
    side: str
    column: str  # of ITEMS
    text: str


@dataclass(frozen=True)
class Part:
    """One of the conditions that AND joins."""

    text: str
    constraints: tuple[Constraint, ...]  # none if it is not pushed
    is_exact: bool  # the constraints pass nothing that it does not
    threshold: tuple[str, Bound] | None = None  # on confidence or lift, which the search takes in place of constraints
    items: tuple[str, ...] = ()  # those that it names in quotes, as SQL


def parts_of(condition: str, sides: Collection[str], measures: Mapping[str, SetMeasure]) -> list[Part]:
    """`sides` are the result's columns of sets. `measures` go by the names that stand for them in the condition."""
    text = unmarked(condition)
    reader = _Reader(Tokens(text, tokenize(text)), sides, measures)
    return [reader.part(each) for each in reader.joined_by("AND", (0, len(reader.tokens)))]


class _Reader:
    def __init__(self, tokens: Tokens, sides: Collection[str], measures: Mapping[str, SetMeasure]) -> None:
        self.tokens, self.sides, self.measures = tokens, sides, measures
        self.is_exact = True

    def part(self, span: Range) -> Part:
        self.is_exact = True
        constraints = tuple(self.constraints(span))
        text = re.sub(
            r"_item_measure_\d+",
            lambda match: getattr(self.measures.get(match[0]), "text", match[0]),
            self.tokens.source(*span),
        )
        bound = _THRESHOLD.fullmatch(" ".join(token.word for token in self.tokens.all[slice(*span)]))
        if bound and "antecedent" in self.sides:
            return Part(text, (), True, (bound[1].lower(), Bound(Fraction(bound[3]), bound[2] == ">")))
        names_items = any("[label]" in each.value for each in constraints)
        items = tuple(each.text for each in self.tokens.all[slice(*span)] if names_items and each.kind is Kind.STRING)
        return Part(text, constraints, self.is_exact and bool(constraints), items=items)

    def bare(self, span: Range) -> Range:
        begin, end = span
        while self.tokens[begin].word == "(" and self.tokens.closer[begin] == end - 1 > begin + 1:
            if self.tokens[begin + 1].word in ("SELECT", "FROM", "WITH", "VALUES"):
                break
            begin, end = begin + 1, end - 1
        return begin, end

    def operators(self, span: Range) -> list[tuple[int, str]]:
        """The words that are outside brackets and CASE, less the AND of each BETWEEN."""
        found, cases, betweens = [], 0, 0
        for at in self.tokens.outside_brackets(*span):
            word = self.tokens[at].word
            cases += (word == "CASE") - (word == "END")
            if not cases and word == "AND" and betweens:
                betweens -= 1
            elif not cases:
                betweens += word == "BETWEEN"
                found.append((at, word))
        return found

    def joined_by(self, joint: str, span: Range) -> Iterator[Range]:
        begin, end = self.bare(span)
        operators = self.operators((begin, end))
        cuts = [at for at, word in operators if word == joint]
        pieces = list(zip([begin, *(cut + 1 for cut in cuts)], [*cuts, end], strict=True))
        binds_looser = joint == "AND" and any(word == "OR" for _, word in operators)
        if not cuts or binds_looser or any(first == last for first, last in pieces):
            yield begin, end
            return
        for piece in pieces:
            yield from self.joined_by(joint, piece)

    def constraints(self, span: Range) -> list[Constraint]:
        choices = list(self.joined_by("OR", span))
        if len(choices) > 1:
            wanted = [each for choice in choices if (each := self.has_any(choice))]
            if len(wanted) < len(choices):
                return []
            sides = {side for side, _ in wanted}
            self.is_exact = len(sides) == 1
            return [at_least(sides.pop() if len(sides) == 1 else "itemset", 1, " OR ".join(test for _, test in wanted))]
        begin, end = span
        if self.tokens[begin].word == "NOT" and (banned := self.has_any((begin + 1, end))):
            return [at_most(banned[0], 0, banned[1])]
        if required := self.has_any(span):
            return [at_least(required[0], 1, required[1])]
        operator, left, right = self.binary(span)
        if operator == "NOT IN" and (side := self.side(right)) and (item := self.constant(left)):
            return [at_most(side, 0, f"list_contains([label], {item})")]
        return (
            self.inclusion(operator, left, right)
            or self.inclusion({"@>": "<@", "<@": "@>"}.get(operator, operator), right, left)
            or self.bounds(operator, left, right)
        )

    def binary(self, span: Range) -> tuple[str, Range, Range]:
        """An operator or a function of sets, and its two operands."""
        tokens = self.tokens
        begin, end = self.bare(span)
        if tokens[begin].word in _SET_FUNCTIONS and tokens.closer.get(begin + 1) == end - 1:
            commas = [at for at in tokens.outside_brackets(begin + 2, end - 1) if tokens[at].word == ","]
            if len(commas) == 1:
                return _SET_FUNCTIONS[tokens[begin].word], (begin + 2, commas[0]), (commas[0] + 1, end - 1)
        for at, word in self.operators((begin, end)):
            if word == "IN" and self.tokens[at + 1].word == "(":
                break
            if word in _MIRRORED or word in ("&&", "@>", "<@", "IN", "BETWEEN"):
                is_negated = tokens[at - 1].word == "NOT"
                return "NOT " * is_negated + word.replace("==", "="), (begin, at - is_negated), (at + 1, end)
        return "", (begin, begin), (end, end)

    def has_any(self, span: Range) -> tuple[str, str] | None:
        """For a condition that some item of a side is wanted: the side, and SQL for whether an item is."""
        operator, left, right = self.binary(span)
        if operator == "IN" or (operator == "&&" and self.side(right)):
            left, right = right, left
        if operator not in ("contains", "IN", "&&") or not (side := self.side(left)):
            return None
        wanted = self.constant_list(right) if operator == "&&" else self.constant(right)
        return (
            (side, f"{'list_has_any' if operator == '&&' else 'list_contains'}([label], {wanted})") if wanted else None
        )

    def inclusion(self, operator: str, left: Range, right: Range) -> list[Constraint]:
        if (
            operator not in ("=", "@>", "<@")
            or not (side := self.side(left))
            or not (items := self.constant_list(right))
        ):
            return []
        counted = items
        if operator == "=":  # which, unlike the functions, reads text as the items' type
            self.is_exact = self.bare(left)[1] - self.bare(left)[0] == 1
            if any(token.kind in (Kind.STRING, Kind.PARAMETER) for token in self.tokens.all[slice(*right)]):
                items, counted = f"cast_to_type({items}, [label])", f"cast_to_type({items}, list(label))"
        test = f"list_has_any([label], {items})"
        has_all = [at_least(side, f"len(list_distinct({counted}))", test)] * (operator != "<@")
        return has_all + [at_most(side, 0, f"NOT {test}")] * (operator != "@>")

    def bounds(self, operator: str, left: Range, right: Range) -> list[Constraint]:
        if operator == "BETWEEN":
            middle = next((at for at, word in self.operators(right) if word == "AND"), right[0])
            low, high = self.bounds(">=", left, (right[0], middle)), self.bounds("<=", left, (middle + 1, right[1]))
            return low + high if low and high else []
        if operator not in _MIRRORED:
            return []
        if self.constant(left):
            operator, left, right = _MIRRORED[operator], right, left
        if not (bound := self.constant(right)):
            return []
        if operator == "=":
            return self.bounds("<=", left, right) + self.bounds(">=", left, right)
        words = " ".join(token.word for token in self.tokens.all[slice(*self.bare(left))])
        if measure := self.measures.get(words.lower()):
            self.is_exact = False
            return [_on_measure(measure, operator, bound)]
        lengths = [_LENGTH.fullmatch(term) for term in words.split(" + ")]
        sides = sorted(length[1].lower() if length else "" for length in lengths)
        if not set(sides) <= set(self.sides) or (len(sides) > 1 and sides != ["antecedent", "consequent"]):
            return []
        side, bound = sides[0] if len(sides) == 1 else "itemset", _number(bound)
        whole = {"<": f"ceil({bound}) - 1", "<=": f"floor({bound})", ">": f"floor({bound}) + 1", ">=": f"ceil({bound})"}
        return [(at_most if "<" in operator else at_least)(side, whole[operator])]

    def side(self, span: Range) -> str | None:
        words = [
            token.identifier.lower()
            for token in self.tokens.all[slice(*self.bare(span))]
            if token.kind is not Kind.STRING
        ]
        if sorted(words) == ["antecedent", "consequent", "||"] and "antecedent" in self.sides:
            return "itemset"
        begin, end = self.bare(span)
        return words[0] if end - begin == 1 and words and words[0] in self.sides else None

    def constant(self, span: Range) -> str | None:
        """SQL for a range of literals, parameters and arithmetic."""
        for at in range(*span):
            token = self.tokens[at]
            is_name = token.kind in (Kind.NAME, Kind.KEYWORD) and token.word not in _CONSTANT_WORDS
            is_other_symbol = token.kind is Kind.SYMBOL and token.word not in _CONSTANT_SYMBOLS
            if is_other_symbol or (is_name and self.tokens[at - 1].word != "::"):
                return None
        return f"({self.tokens.source(*span)})" if span[0] < span[1] else None

    def constant_list(self, span: Range) -> str | None:
        first = self.tokens[self.bare(span)[0]]
        return self.constant(span) if first.word in ("[", "ARRAY") or first.kind is Kind.PARAMETER else None


def _number(bound: str) -> str:
    """SQL rounds a bound in quotes to the other side's type. Such a one becomes NULL here, which bounds nothing."""
    return f"(CASE WHEN typeof({bound}) <> 'VARCHAR' THEN {bound}::DOUBLE END)"


def _on_measure(measure: SetMeasure, operator: str, bound: str) -> Constraint:
    """Items with no value are skipped, as SQL's aggregates skip NULL."""
    value, is_upper = measure.column, "<" in operator
    if measure.function in ("lowest", "highest"):
        if (measure.function == "highest") == is_upper:
            return at_most(measure.side, 0, f"NOT {value} {operator} {bound}")
        return at_least(measure.side, 1, f"{value} {operator} {bound}")
    sign, bound = "" if is_upper else "-", _number(bound)
    if measure.function == "total":
        return Constraint(measure.side, f"{sign}coalesce({value}::DOUBLE, 0)", f"{sign}{bound}")
    return Constraint(measure.side, f"{sign}coalesce({value}::DOUBLE - {bound}, 0)", f"1e-9 * abs({bound})")
