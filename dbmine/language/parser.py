"""A script's statements, and the FINDs inside them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from dbmine.errors import StatementError, did_you_mean
from dbmine.language.clauses import Span, split_clauses
from dbmine.language.hierarchies import read_members, text_of
from dbmine.language.origins import marked
from dbmine.language.syntax import (
    ON_THE_RESULT,
    Clause,
    CreateModel,
    DefineHierarchy,
    Defining,
    DropHierarchy,
    DropModel,
    Explain,
    Expression,
    Find,
    Help,
    ItemMeasure,
    Keeping,
    Nested,
    Parameters,
    Query,
    RefreshModel,
    Roll,
    Statement,
    Verb,
    Word,
)
from dbmine.language.tokens import Kind, Token, Tokens, tokenize
from dbmine.language.values import parameter, read_value
from dbmine.language.verbs import FIND, FIRST_WORDS, read_head, read_model_name, verb_at, with_values

MAX_NESTING = 100  # brackets, FINDs among them
_INSIDE_A_QUERY = frozenset({"SELECT", "FROM", "UPDATE", "MERGE", "PIVOT", "UNPIVOT"})
_KNOWLEDGE_KEYWORDS = frozenset(
    {"CHARACTERISTICS", "CUBE", "SAMPLE", "SEQUENCES", "SIMILAR"}
)  # which SQL has a use for too
_BETWEEN_QUERIES = frozenset({"UNION", "EXCEPT", "INTERSECT"})
_CREATE_OPTIONS = frozenset({"OR", "REPLACE", "TEMP", "TEMPORARY", "RECURSIVE"})
_STORED_QUERIES = frozenset({"VIEW", "MACRO", "FUNCTION"})
_DESCRIBING = frozenset({"EXPLAIN", "DESCRIBE", "PREPARE"})
_CHANGING = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})
_QUERYING = frozenset(
    {"(", "SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "CALL", "PRAGMA", "EXECUTE"}
    | {"SHOW", "DESC", "DESCRIBE", "SUMMARIZE", "EXPLAIN"}
)
_ITEM_FUNCTIONS = frozenset({"TOTAL", "AVERAGE", "LOWEST", "HIGHEST"})
_AGGREGATES = frozenset({"AVG", "MEAN", "MEDIAN", "MODE", "MIN", "MAX", "SUM"})
_PATTERN_FORM = " The form is MATCHING age AND income => product."
_AFTER_TABLES = frozenset({"WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW"})
_HIERARCHY_FORM = " The form is DEFINE HIERARCHY name AS [city, country] FROM places, or AS {0..29} < 'young', …."
_CELL_FUNCTIONS = frozenset({"SUM", "AVG", "MEAN", "MIN", "MAX", "COUNT"})
_REPEATING = (Clause.WITH, Clause.IN_CONTRAST_TO, Clause.USE_HIERARCHY)
_LAST = (Clause.ORDER_BY, Clause.LIMIT)

Scopes = tuple[str, ...]
Replacements = dict[int, tuple[int, str]]  # by the index of its first token: where a range ends, and its stand-in


def parse(text: str, parameters: Parameters) -> list[Statement]:
    statements = []
    pending: list[Token] = []
    for token in [*tokenize(text), Token(Kind.SYMBOL, ";", len(text), ";")]:
        if token.word != ";":
            pending.append(token)
        elif pending:
            statements.append(_Parser(Tokens(text, pending), parameters).statement())
            pending = []
    return statements


def parameter_names(sql: str) -> set[str]:
    if "$" not in sql and "?" not in sql:
        return set()
    return {token.word[1:] for token in tokenize(sql) if token.kind is Kind.PARAMETER}


class _Parser:
    def __init__(self, tokens: Tokens, parameters: Parameters) -> None:
        self.tokens = tokens
        self.parameters = parameters
        self.depth = 0
        self.stand_ins: Replacements = {}  # for the nested FINDs so far

    def statement(self) -> Statement:
        tokens, end = self.tokens, len(self.tokens)
        first = tokens[0]
        if verb_at(tokens, 0):
            return self.find(0, end, ())
        if first.word == "EXPLAIN" and verb_at(tokens, 1):
            return Explain(self.find(1, end, ()))
        if keeping := self.keeping() or self.defining() or self.roll():
            return keeping
        if first.word in ("APPLY", "EVALUATE", "REFRESH"):
            form = {"APPLY": "name TO rows", "EVALUATE": "name ON rows, or EVALUATE FIND …", "REFRESH": "name"}[
                first.word
            ]
            raise StatementError(f"The form is {first.word} MODEL {form}.", tokens[1].start)
        if first.word == "HELP":
            return Help(self.words(1, end))
        if tokens.spell(0, "USE", "DATABASE") and end > 2:
            use = "USE".ljust(tokens[2].start - first.start) + tokens.source(2, end)
            return Query(use, use, first.start, (), gives_rows=False, is_deferred=False)
        if first.kind is Kind.NAME and (
            guess := did_you_mean(first.text, ["FIND", "HELP", "APPLY", "EVALUATE", "REFRESH"], closeness=0.74)
        ):
            raise StatementError(f"No statement begins with {first}.{guess}", first.start)
        nested: list[Nested] = []
        sql = self.sql(0, end, (), nested, {})
        outermost = [tokens[at].word for at in tokens.outside_brackets(0, end)]
        created = next((word for word in outermost[1:] if word not in _CREATE_OPTIONS), "")
        is_deferred = first.word in _DESCRIBING or (first.word == "CREATE" and created in _STORED_QUERIES)
        changes = first.word == "WITH" and any(word in _CHANGING for word in outermost)
        gives_rows = (first.word in _QUERYING and not changes) or "RETURNING" in outermost
        return Query(sql, tokens.source(0, end), first.start, tuple(nested), gives_rows, is_deferred)

    def keeping(self) -> Keeping | None:
        tokens, end = self.tokens, len(self.tokens)
        replaces = tokens.spell(0, "CREATE", "OR", "REPLACE")
        verb, at = tokens[0].word, 2 + 2 * replaces
        if tokens.spell(0, "REFRESH", "MODELS"):
            self.expect_end(2, end, " For one model, write REFRESH MODEL name.")
            return RefreshModel(None)
        if verb not in ("CREATE", "DROP", "REFRESH") or tokens[at - 1].word != "MODEL":
            return None
        words = ("IF", "NOT", "EXISTS") if verb == "CREATE" else ("IF", "EXISTS")
        is_conditional = verb != "REFRESH" and not replaces and tokens.spell(at, *words)
        model, at = read_model_name(tokens, at + len(words) * is_conditional)
        if verb != "CREATE":
            self.expect_end(at, end, "")
            return DropModel(model, is_conditional) if verb == "DROP" else RefreshModel(model)
        if tokens[at].word != "AS" or tokens[at + 1].word not in FIND:
            raise StatementError(
                "The form is CREATE MODEL name AS FIND ….", tokens[at + (tokens[at].word == "AS")].start
            )
        find = self.find(at + 1, end, ())
        return CreateModel(model, find, with_values(tokens, at + 1, end, self.parameters), replaces, is_conditional)

    def defining(self) -> Defining | None:
        tokens, end = self.tokens, len(self.tokens)
        replaces = tokens.spell(1, "OR", "REPLACE")
        if tokens[0].word not in ("DEFINE", "DROP") or tokens[1 + 2 * replaces].word != "HIERARCHY":
            return None
        if_exists = tokens.spell(0, "DROP", "HIERARCHY", "IF", "EXISTS")
        name, at = read_model_name(tokens, 2 + 2 * (replaces or if_exists))
        if tokens[0].word == "DROP":
            self.expect_end(at, end, "")
            return DropHierarchy(name, if_exists)
        defined, close = DefineHierarchy(name, tokens.source(0, end), replaces), tokens.closer.get(at + 1, end)
        if tokens.spell(at, "AS", "{"):
            return replace(defined, members=read_members(tokens, at + 1, end))
        if not tokens.spell(at, "AS", "[") or tokens[close + 1].word != "FROM":
            raise StatementError(f"Did not expect {tokens[at]} here.{_HIERARCHY_FORM}", tokens[at].start)
        levels = tuple(tokens[last - 1].identifier for _, last in tokens.between_commas(at + 2, close))
        if len(levels) < 2:
            raise StatementError("A hierarchy needs two levels or more.", tokens[at + 1].start)
        return replace(
            defined, levels=levels, query=f"SELECT {self.spliced(at + 2, close, {})} {self.spliced(close + 1, end, {})}"
        )

    def roll(self) -> Roll | None:
        tokens = self.tokens
        if not (step := tokens.spell(0, "ROLL", "UP") - tokens.spell(0, "DRILL", "DOWN")):
            return None
        attributes = tokens.between_commas(2 + (tokens[2].word == "ON"), len(tokens))
        for begin, end in attributes:
            self.expect_end(begin + 1, end, " The form is ROLL UP ON attribute.")
        return Roll(tuple(self.name(begin) for begin, _ in attributes), step)

    def sql(self, begin: int, end: int, scopes: Scopes, nested: list[Nested], found: Replacements) -> str:
        """A range of SQL for DuckDB. Each FIND in it is parsed, added to `nested` and replaced by its name."""
        if any(token.word in FIRST_WORDS for token in self.tokens.all[begin:end]):
            self.search(begin, end, scopes, nested, found, is_query=begin == 0)
        return self.spliced(begin, end, found)

    def search(
        self,
        begin: int,
        end: int,
        scopes: Scopes,
        nested: list[Nested],
        found: Replacements,
        is_query: bool = True,
    ) -> None:
        """Look for FINDs in one pair of brackets. One may stand wherever a query can begin, and ends with them."""
        tokens = self.tokens
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise StatementError(f"Brackets nest more than {MAX_NESTING} deep.", tokens[begin].start)
        level = tokens.outside_brackets(begin, end)
        last_from = max((at for at in level if tokens[at].word == "FROM"), default=-1)
        visible, with_at = scopes, None
        for at in level:
            word = tokens[at].word
            is_find = at < last_from and (
                tokens[at + 1].kind is Kind.NAME or tokens[at + 1].word in _KNOWLEDGE_KEYWORDS
            )
            if is_query and (is_find if word in FIND else word in FIRST_WORDS and verb_at(tokens, at)):
                name = f"_dbmine_find_{tokens[at].start}_"
                nested.append(Nested(name, self.find(at, end, visible), visible))
                found[at] = self.stand_ins[at] = (end, f"FROM {name}")
                break
            if word in _INSIDE_A_QUERY or word in _BETWEEN_QUERIES:
                is_query, with_at = word in _BETWEEN_QUERIES, None
            elif word == "WITH" and is_query:
                with_at = at
            elif at in tokens.closer:
                self.search(at + 1, tokens.closer[at], visible, nested, found)
                if with_at is not None and tokens[at - 1].word in ("AS", "MATERIALIZED"):
                    visible = (*scopes, self.spliced(with_at, tokens.closer[at] + 1, found))
        self.depth -= 1

    def spliced(self, begin: int, end: int, found: Replacements) -> str:
        """The text of a range, with FINDs replaced and each parameter named, so that pieces can move and repeat."""
        pieces = []
        at = begin
        while at < end:
            token = self.tokens[at]
            if at not in found and token.kind is not Kind.PARAMETER:
                at += 1
                continue
            if begin < at:
                pieces.append(marked(self.tokens.source(begin, at), self.tokens[begin].start))
            if at in found:
                begin, replacement = found[at]
            else:
                if self.parameters or self.tokens[0].word != "PREPARE":
                    parameter(token, self.parameters)
                begin, replacement = at + 1, f"$p{token.word[1:]}"
            pieces.append(replacement)
            at = begin
        if begin < end:
            pieces.append(marked(self.tokens.source(begin, end), self.tokens[begin].start))
        return " ".join(pieces)

    def words(self, begin: int, end: int) -> tuple[Word, ...]:
        return tuple(Word(token.identifier, token.start) for token in self.tokens.all[begin:end])

    def find(self, begin: int, end: int, scopes: Scopes) -> Find:
        tokens = self.tokens
        verb = verb_at(tokens, begin) or Verb.FIND
        model, rest = read_head(tokens, begin, verb)
        spans = split_clauses(tokens, rest, end)
        if verb not in (Verb.FIND, Verb.EVALUATE):
            self.expect_end(rest, spans[0].at if spans else end, "")
        knowledge = self.words(rest, spans[0].at if spans else end)
        if verb is Verb.GENERALIZE:
            verb, knowledge = Verb.FIND, (Word("characteristics", tokens[begin].start),)
        find = Find(tokens.source(begin, end), tokens[begin].start, knowledge, verb, model)
        for previous, span in zip([None, *spans], spans, strict=False):
            self.check_place(find, span, previous)
            find.clauses.setdefault(span.clause, tokens[span.at].start)
            _READERS.get(span.clause, _Parser.read_sql)(self, find, span, scopes)
        return find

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
        found = self.item_measures(find, begin, end, scopes) if clause in ON_THE_RESULT else {}
        sql = self.sql(begin, end, scopes, find.nested, found)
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
                side = self.name(others[0][0]) if others else None
                self.expect_end(
                    others[0][0] + 1 if others else close, close, " The form is total(price) or total(price, side)."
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
            sides[-1].append(Word("*", token.start) if token.word == "*" else self.name(at))
            if joint.word == "=>" and len(sides) == 1 and at + 2 < span.end:
                sides.append([])
            elif joint.word not in ("AND", ",") or at + 2 >= span.end:
                self.expect_end(at + 1, span.end, _PATTERN_FORM)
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
        find.tables = find.tables or self.spliced(begin, cuts[0], self.stand_ins)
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
                    self.name(end - 1)
                    if self.tokens[end - 1].kind is not Kind.STRING
                    else Word(self.tokens[end - 1].text[1:-1], 0)
                )
                member = replace(member, alias=alias.text, sql=f"{member.sql} {self.spliced(end - 2, end, {})}")
            members.append(member)
        find.expressions[span.clause] = tuple(members)

    def read_class(self, find: Find, span: Span, scopes: Scopes) -> None:
        name, condition = self.tokens[span.begin], None
        if self.tokens[span.begin + 1].word == "WHERE" and span.begin + 2 < span.end:
            condition = self.expression(find, span.begin + 2, span.end, scopes)
            find.expressions[Clause.FOR] = (*find.listed(Clause.FOR), condition)
        else:
            self.expect_end(span.begin + 1, span.end, " The form is FOR a WHERE … IN CONTRAST TO b WHERE ….")
        find.classes.append((Word(text_of(name), name.start), condition))

    def read_hierarchies(self, find: Find, span: Span, _scopes: Scopes) -> None:
        for begin, end in self.tokens.between_commas(span.begin, span.end):
            name, at = read_model_name(self.tokens, begin)
            is_for = self.tokens[at].word == "FOR" and at + 1 < end
            find.hierarchies.append((name, self.name(at + 1) if is_for else None))
            self.expect_end(at + 2 * is_for, end, " The form is USE HIERARCHY name FOR attribute.")

    def read_word(self, find: Find, span: Span, _scopes: Scopes) -> None:
        find.words[span.clause] = self.name(span.begin)
        self.expect_end(span.begin + 1, span.end, "")

    def read_display(self, find: Find, span: Span, scopes: Scopes) -> None:
        find.is_charted = span.begin + 1 < span.end and self.tokens[span.end - 1].word == "CHART"
        self.read_word(find, span._replace(end=span.end - find.is_charted), scopes)

    def read_settings(self, find: Find, span: Span, _scopes: Scopes) -> None:
        for begin, end in self.tokens.between_commas(span.begin, span.end):
            name, at = self.name(begin), begin + 1
            at += self.tokens[at].word == "THRESHOLD"
            at += self.tokens[at].word in ("=", ":=")
            value, at = read_value(self.tokens, at, end, self.parameters)
            self.expect_end(at, end, " Settings are separated by commas: WITH support 5%, confidence 0.7")
            find.settings.append((name, value))

    def read_top(self, find: Find, span: Span, scopes: Scopes) -> None:
        find.top, at = read_value(self.tokens, span.begin, span.end, self.parameters)
        if self.tokens[at].word == "BY" and at + 1 < span.end:
            has_order = at + 2 < span.end and self.tokens[span.end - 1].word in ("ASC", "DESC")
            find.top_order = self.tokens[span.end - 1].word if has_order else None
            find.expressions[Clause.TOP] = (self.expression(find, at + 1, span.end - has_order, scopes, Clause.TOP),)
        else:
            self.expect_end(at, span.end, " The form is TOP k, or TOP k BY measure.")

    def name(self, at: int) -> Word:
        token = self.tokens[at]
        if token.kind not in (Kind.NAME, Kind.KEYWORD) or not token.identifier:
            raise StatementError(f"Expected a name, found {token}.", token.start)
        return Word(token.identifier, token.start)

    def expect_end(self, at: int, end: int, advice: str) -> None:
        if at < end:
            advice = misspelt_clause(self.words(at, end)) or advice
            raise StatementError(f"Did not expect {self.tokens[at]} here.{advice}", self.tokens[at].start)


_READERS: dict[Clause, Callable[[_Parser, Find, Span, Scopes], None]] = {
    Clause.RELATED_TO: _Parser.read_list,
    Clause.LABELED_BY: _Parser.read_list,
    Clause.PER: _Parser.read_list,
    Clause.OVER: _Parser.read_list,
    Clause.FOR_EACH: _Parser.read_list,
    Clause.ACCORDING_TO: _Parser.read_list,
    Clause.WEIGHTED_BY: _Parser.read_list,
    Clause.ANALYZE: _Parser.read_list,
    Clause.FOR: _Parser.read_class,
    Clause.IN_CONTRAST_TO: _Parser.read_class,
    Clause.USE_HIERARCHY: _Parser.read_hierarchies,
    Clause.MATCHING: _Parser.read_pattern,
    Clause.AS: _Parser.read_word,
    Clause.USING: _Parser.read_word,
    Clause.DISPLAY_AS: _Parser.read_display,
    Clause.WITH: _Parser.read_settings,
    Clause.TOP: _Parser.read_top,
}


def misspelt_clause(words: tuple[Word, ...]) -> str:
    """A sentence that offers the clause that these words nearly begin with, or nothing."""
    for length in (2, 1):
        spellings = [
            clause.value for clause in Clause if clause is not Clause.FOR and len(clause.value.split()) == length
        ]
        if guess := did_you_mean(" ".join(word.text for word in words[:length]), spellings, closeness=0.74):
            return guess
    return ""
