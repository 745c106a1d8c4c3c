"""A FIND, or a statement of its shape, read clause by clause."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from dbmine.errors import StatementError
from dbmine.language.clauses import Span, split_clauses
from dbmine.language.hierarchies import text_of
from dbmine.language.splicing import Replacements, Scopes, Splicer
from dbmine.language.syntax import ON_THE_RESULT, Clause, Expression, Find, ItemMeasure, Parameters, Verb, Word
from dbmine.language.tokens import Kind, Tokens
from dbmine.language.values import percentages, read_value
from dbmine.language.verbs import FIND, read_head, read_model_name, verb_at
from dbmine.language.words import expect_end, read_name, read_words

MAX_TOKENS = 100_000
MAX_DEPTH = 8  # of FINDs in FINDs. In a view or in dmql(), each doubles the time that DuckDB takes to bind
_ITEM_FUNCTIONS = frozenset({"TOTAL", "AVERAGE", "LOWEST", "HIGHEST"})
_AGGREGATES = frozenset({"AVG", "MEAN", "MEDIAN", "MODE", "MIN", "MAX", "SUM"})
_PATTERN_FORM = " The form is MATCHING age AND income => product."
_AFTER_TABLES = frozenset({"WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW"})
_CELL_FUNCTIONS = frozenset({"SUM", "AVG", "MEAN", "MIN", "MAX", "COUNT"})
_REPEATING = (Clause.WITH, Clause.IN_CONTRAST_TO, Clause.USE_HIERARCHY)
_LAST = (Clause.ORDER_BY, Clause.LIMIT)


class FindReader:
    def __init__(self, tokens: Tokens, parameters: Parameters) -> None:
        self.tokens = tokens
        self.parameters = parameters
        self.splicer = Splicer(tokens, parameters, self.find)
        self.depth = 0

    def find(self, begin: int, end: int, scopes: Scopes) -> Find:
        tokens = self.tokens
        self.depth += 1
        self.check_size(begin, end)
        verb = verb_at(tokens, begin) or Verb.FIND
        model, rest = read_head(tokens, begin, verb)
        spans = split_clauses(tokens, rest, end)
        if verb not in (Verb.FIND, Verb.EVALUATE):
            expect_end(tokens, rest, spans[0].at if spans else end)
        knowledge = read_words(tokens, rest, spans[0].at if spans else end)
        if verb is Verb.GENERALIZE:
            verb, knowledge = Verb.FIND, (Word("characteristics", tokens[begin].start),)
        find = Find(tokens.source(begin, end), tokens[begin].start, knowledge, verb, model)
        for previous, span in zip([None, *spans], spans, strict=False):
            self.check_place(find, span, previous)
            find.clauses.setdefault(span.clause, tokens[span.at].start)
            _READERS.get(span.clause, FindReader.read_sql)(self, find, span, scopes)
        self.depth -= 1
        return find

    def check_size(self, begin: int, end: int) -> None:
        if end - begin > MAX_TOKENS:
            message = f"A FIND has at most {MAX_TOKENS:,} words, values and signs. Put long lists in a table."
            raise StatementError(message, self.tokens[begin + MAX_TOKENS].start)
        if self.depth > MAX_DEPTH:
            message = f"FINDs nest more than {MAX_DEPTH} deep. Keep the result of the inner ones in a table."
            raise StatementError(message, self.tokens[begin].start)

    def check_place(self, find: Find, span: Span, previous: Span | None) -> None:
        first = self.tokens[span.at]
        words = self.tokens.source(span.at, span.begin).upper()
        continues_from = span.clause is Clause.FROM and first.word != "FROM"
        if span.begin == span.end:
            raise StatementError(f"Something is missing after {words}.", self.tokens[span.begin].start)
        if continues_from and Clause.FROM not in find.clauses:
            raise StatementError(f"{words} goes after FROM.", first.start)
        if previous and previous.clause in _LAST and span.clause is not Clause.LIMIT:
            raise StatementError(
                f"{previous.clause.value} applies to the result and goes at the very end, with LIMIT last. "
                "To order or limit the input, read it from a subquery: FROM (SELECT … LIMIT …).",
                self.tokens[previous.at].start,
            )
        if span.clause in find.clauses and span.clause not in _REPEATING and not continues_from:
            raise StatementError(f"{span.clause.value} is given twice.", first.start)

    def expression(self, find: Find, begin: int, end: int, scopes: Scopes, clause: Clause | None = None) -> Expression:
        tokens = self.tokens
        words = (at for at in range(begin, end) if tokens[at].kind in (Kind.NAME, Kind.KEYWORD))
        names = tuple(tokens[at].identifier for at in words if tokens[at + 1].word != "(")
        has_star = any(
            tokens.spell(at, "COLUMNS", "(") or (tokens[at].word == "*" and (at == begin or tokens[at - 1].word == "."))
            for at in tokens.outside_brackets(begin, end)
        )
        found: Replacements = {}
        if clause in ON_THE_RESULT:
            found = percentages(tokens, begin, end) | self.item_measures(find, begin, end, scopes)
        sql = self.splicer.sql(begin, end, scopes, find.nested, found)
        return Expression(sql, tokens.source(begin, end), tokens[begin].start, None, names, has_star)

    def item_measures(self, find: Find, begin: int, end: int, scopes: Scopes) -> Replacements:
        """Take calls such as total(price) out of a range. Their argument is about the input, not the result."""
        tokens, found, at = self.tokens, {}, begin
        while at < end:
            if tokens[at].word in FIND and tokens[at - 1].word == "(":
                at = tokens.closer[at - 1]  # a nested FIND's are its own
            elif tokens[at].word in _ITEM_FUNCTIONS and tokens[at + 1].word == "(" and tokens[at - 1].word != ".":
                close = tokens.closer[at + 1]
                (first, last), *others = tokens.between_commas(at + 2, close)
                side = read_name(tokens, others[0][0]) if others else None
                expect_end(
                    tokens,
                    others[0][0] + 1 if others else close,
                    close,
                    " The form is total(price) or total(price, side).",
                )
                aggregate = None
                if tokens[first].word in _AGGREGATES and tokens.closer.get(first + 1) == last - 1 > first + 2:
                    aggregate, first, last = tokens[first].word.lower(), first + 2, last - 1
                name, value = f"_item_measure_{len(find.item_measures)}", self.expression(find, first, last, scopes)
                find.item_measures.append(ItemMeasure(name, tokens[at].word.lower(), aggregate, value, side))
                found[at] = (close + 1, name)
                at = close
            at += 1
        return found

    def read_pattern(self, find: Find, span: Span, _scopes: Scopes) -> None:
        sides: list[list[Word]] = [[]]
        for at in range(span.begin, span.end, 2):
            token, joint = self.tokens[at], self.tokens[at + 1]
            sides[-1].append(Word("*", token.start) if token.word == "*" else read_name(self.tokens, at))
            if joint.word == "=>" and len(sides) == 1 and at + 2 < span.end:
                sides.append([])
            elif joint.word not in ("AND", ",") or at + 2 >= span.end:
                expect_end(self.tokens, at + 1, span.end, _PATTERN_FORM)
        if len(sides) == 1:
            raise StatementError(f"The pattern has no =>.{_PATTERN_FORM}", self.tokens[span.begin].start)
        find.pattern = tuple(map(tuple, sides))

    def read_sql(self, find: Find, span: Span, scopes: Scopes) -> None:
        """A clause that is one piece of SQL. Those that are SQL's own keep their words."""
        first = self.tokens[span.at]
        stands_for_from = first.word != first.text.upper()
        begin = span.at if span.clause in (Clause.FROM, Clause.LIMIT) and not stands_for_from else span.begin
        piece = self.expression(find, begin, span.end, scopes, span.clause)
        piece = replace(piece, sql="FROM " * stands_for_from + piece.sql)
        find.expressions[span.clause] = (*find.listed(span.clause), piece)
        if span.clause is Clause.FROM and not stands_for_from:
            self.note_from(find, begin, span.end, scopes)

    def note_from(self, find: Find, begin: int, end: int, scopes: Scopes) -> None:
        """The parts of FROM that a task may need by themselves."""
        tokens = self.tokens
        level = tokens.outside_brackets(begin, end)
        cuts = [*(at for at in level if tokens[at].word in _AFTER_TABLES and tokens[at - 1].word != "."), end]
        find.tables = find.tables or self.splicer.spliced(begin, cuts[0], self.splicer.stand_ins)
        for at, last in pairwise(cuts):
            if tokens.spell(at, "GROUP", "BY"):
                find.grouping = tuple(
                    self.expression(find, *each, scopes) for each in tokens.between_commas(at + 2, last)
                )

    def read_list(self, find: Find, span: Span, scopes: Scopes) -> None:
        members = []
        for begin, end in self.tokens.between_commas(span.begin, span.end):
            has_alias = end - begin > 2 and self.tokens[end - 2].word == "AS"
            member = self.expression(find, begin, end - 2 * has_alias, scopes, span.clause)
            member = replace(member, unaliased=member.sql)
            close = end - 1 - 2 * has_alias
            is_call = (
                self.tokens[begin].word in _CELL_FUNCTIONS and self.tokens.closer.get(begin + 1) == close > begin + 2
            )
            if span.clause is Clause.ANALYZE and is_call and self.tokens[begin + 2].word not in ("*", "DISTINCT"):
                argument = self.expression(find, begin + 2, close, scopes)
                member = replace(member, call=(self.tokens[begin].word.lower(), argument))
            if has_alias:
                alias = (
                    read_name(self.tokens, end - 1)
                    if self.tokens[end - 1].kind is not Kind.STRING
                    else Word(self.tokens[end - 1].text[1:-1], 0)
                )
                member = replace(member, alias=alias.text, sql=f"{member.sql} {self.splicer.spliced(end - 2, end, {})}")
            members.append(member)
        find.expressions[span.clause] = tuple(members)

    def read_class(self, find: Find, span: Span, scopes: Scopes) -> None:
        name, condition = self.tokens[span.begin], None
        if self.tokens[span.begin + 1].word == "WHERE" and span.begin + 2 < span.end:
            condition = self.expression(find, span.begin + 2, span.end, scopes)
            find.expressions[Clause.FOR] = (*find.listed(Clause.FOR), condition)
        else:
            expect_end(self.tokens, span.begin + 1, span.end, " The form is FOR a WHERE … IN CONTRAST TO b WHERE ….")
        find.classes.append((Word(text_of(name), name.start), condition))

    def read_hierarchies(self, find: Find, span: Span, _scopes: Scopes) -> None:
        for begin, end in self.tokens.between_commas(span.begin, span.end):
            name, at = read_model_name(self.tokens, begin)
            is_for = self.tokens[at].word == "FOR" and at + 1 < end
            find.hierarchies.append((name, read_name(self.tokens, at + 1) if is_for else None))
            expect_end(self.tokens, at + 2 * is_for, end, " The form is USE HIERARCHY name FOR attribute.")

    def read_word(self, find: Find, span: Span, _scopes: Scopes) -> None:
        find.words[span.clause] = read_name(self.tokens, span.begin)
        expect_end(self.tokens, span.begin + 1, span.end)

    def read_display(self, find: Find, span: Span, scopes: Scopes) -> None:
        find.is_charted = span.begin + 1 < span.end and self.tokens[span.end - 1].word == "CHART"
        self.read_word(find, span._replace(end=span.end - find.is_charted), scopes)

    def read_settings(self, find: Find, span: Span, _scopes: Scopes) -> None:
        for begin, end in self.tokens.between_commas(span.begin, span.end):
            name, at = read_name(self.tokens, begin), begin + 1
            at += self.tokens[at].word == "THRESHOLD"
            at += self.tokens[at].word in ("=", ":=")
            value, at = read_value(self.tokens, at, end, self.parameters)
            expect_end(self.tokens, at, end, " Settings are separated by commas: WITH support 5%, confidence 0.7")
            find.settings.append((name, value))

    def read_top(self, find: Find, span: Span, scopes: Scopes) -> None:
        find.top, at = read_value(self.tokens, span.begin, span.end, self.parameters)
        if self.tokens[at].word == "BY" and at + 1 < span.end:
            has_order = at + 2 < span.end and self.tokens[span.end - 1].word in ("ASC", "DESC")
            find.top_order = self.tokens[span.end - 1].word if has_order else None
            find.expressions[Clause.TOP] = (self.expression(find, at + 1, span.end - has_order, scopes, Clause.TOP),)
        else:
            expect_end(self.tokens, at, span.end, " The form is TOP k, or TOP k BY measure.")


_READERS: dict[Clause, Callable[[FindReader, Find, Span, Scopes], None]] = {
    Clause.RELATED_TO: FindReader.read_list,
    Clause.LABELED_BY: FindReader.read_list,
    Clause.PER: FindReader.read_list,
    Clause.OVER: FindReader.read_list,
    Clause.FOR_EACH: FindReader.read_list,
    Clause.ACCORDING_TO: FindReader.read_list,
    Clause.WEIGHTED_BY: FindReader.read_list,
    Clause.ANALYZE: FindReader.read_list,
    Clause.FOR: FindReader.read_class,
    Clause.IN_CONTRAST_TO: FindReader.read_class,
    Clause.USE_HIERARCHY: FindReader.read_hierarchies,
    Clause.MATCHING: FindReader.read_pattern,
    Clause.AS: FindReader.read_word,
    Clause.USING: FindReader.read_word,
    Clause.DISPLAY_AS: FindReader.read_display,
    Clause.WITH: FindReader.read_settings,
    Clause.TOP: FindReader.read_top,
}
