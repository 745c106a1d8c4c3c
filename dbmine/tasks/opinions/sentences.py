"""SQL that cuts text into sentences, and those into clauses. DuckDB's patterns cannot look behind, so they mark."""

from dbmine.quoting import literal

_GLUE, _CUT = "\x1f", "\x1e"  # a space that ends no sentence, and the end of one
_TITLES = "dr|mr|mrs|ms|prof|st|mt|jr|sr|vs|cf|e\\.g|i\\.e|approx"
_LEAD = rf"(?:(?i:{_TITLES})|[A-HJ-Z])\."  # a title or an initial
_SHORT = "etc|inc|ltd|co|corp|no|fig|vol|jan|feb|aug|sept?|oct|nov|dec|oz|lbs?|ft|[a-z]\\.[a-z]|ph\\.d"
_CLOSERS = "[\"'\u201d\u2019)\\]」』]*"
_UNSPACED = r"[\x{3002}\x{ff01}\x{ff1f}]+|\p{Hangul}[.!?]+"  # ends that need no space after them
_REWRITES = (
    (r"[\x1e\x1f\t\r\f\v\p{Z}]", " "),
    (r" *\n *(\p{Ll})", r" \1"),  # a line that was only wrapped
    (rf"((?:^|[^\pL\pN'\x{{2019}}]){_LEAD}) +", rf"\1{_GLUE}"),
    (rf"({_GLUE}{_LEAD}) +", rf"\1{_GLUE}"),  # the second of two, as the first took the space before it
    (rf"(\b(?i:{_SHORT})\.) +([\p{{Ll}}\d(])", rf"\1{_GLUE}\2"),
    (rf"((?:[.!?…]+ +)*[.!?…]+{_CLOSERS}(?: |$)|(?:{_UNSPACED}){_CLOSERS}|\n)", rf"\1{_CUT}"),
)
_CLAUSE_END = r"[,;:]\s|[()]|\s-+\s|[\x{2013}\x{2014}]"
_CONTRAST = r"\b((?i:but|although|though|however|whereas))\b"
_MARK = "0clause0"  # a word to terms(), and to nobody else


def sentences(text: str) -> str:
    """A list, in which some may be empty."""
    for pattern, replacement in _REWRITES:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, 'g')"
    cut = f"string_split(replace({text}, {literal(_GLUE)}, ' '), {literal(_CUT)})"
    return f"list_transform({cut}, lambda piece: trim(piece, ' ' || chr(10)))"


def words(text: str) -> str:
    return f"terms({text}, stop_words := [])"


def words_by_clause(sentence: str) -> str:
    """All its words, with an empty one after each clause."""
    # One call of terms() on a marked sentence costs less than one on each clause.
    marked = f"regexp_replace({sentence}, {literal(f'{_CLAUSE_END}|{_CONTRAST}')}, ' {_MARK} \\1', 'g')"
    return f"list_append(list_transform({words(marked)}, lambda word: if(word = '{_MARK}', '', word)), '')"
