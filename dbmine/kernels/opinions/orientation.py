"""How positive each word is where it stands, and each document.

Values are whole multiples of `_GRAIN`, so their sums are exact, whatever the order of the rows.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from dbmine.errors import counted
from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.opinions.corpus import Corpus, read_corpus, shifted
from dbmine.kernels.opinions.lexicon import known_valences

Given = Mapping[str, Sequence[str]]

# fmt: off
_NEGATORS = frozenset({
    "no", "not", "never", "none", "nothing", "neither", "nor", "without", "hardly", "barely", "cannot", "t", "nt",
    "dont", "doesnt", "didnt", "isnt", "wasnt", "arent", "werent", "cant", "couldnt", "wont", "wouldnt", "안", "못",
})
# fmt: on
_LATE_NEGATORS = ("않", "없", "못하", "못해", "못했")  # Korean ones, which follow what they deny
_SCOPE = 4  # words that a negator reaches
_DENIED = -0.75  # "not good" is milder than "bad"
_BARE_DENIAL = -1.0  # "it does not work"
_BEFORE_BUT = 0.5
_PRIOR = 4  # documents of the usual mix that each word is taken to have been seen in
_GRAIN = 2.0**-12
_DOUBT = 2  # the weight of neutral evidence that every document starts with
_LEAST_Z = 1.0


def is_negator(word: str) -> bool:
    return word in _NEGATORS or word.endswith(("n't", "n\u2019t"))


def orientations(
    corpus: Corpus, algorithm: str, given: Given, least_z: float, is_neutral: Array | None = None
) -> Array:
    """For each place. A word is learnt if it leans to one side by `least_z` standard errors."""
    negator = corpus.flags(is_negator)[corpus.word]
    late = corpus.flags(lambda word: word.startswith(_LATE_NEGATORS))[corpus.word]
    skipped = negator | late | corpus.among({"", *given["neutral"]}) | (False if is_neutral is None else is_neutral)
    negator &= ~shifted(corpus.among({"only", "just"}), 1)  # "not only good" denies nothing
    is_denied = _reached(corpus, negator, range(-_SCOPE, 0)) | _reached(corpus, late, range(1, 3))
    known = np.where(skipped, 0, known_valences(corpus.vocabulary, algorithm, given)[corpus.word])
    values = known * np.where(is_denied, _DENIED, 1)
    values[negator & ~_reached(corpus, known != 0, range(1, _SCOPE + 1))] = _BARE_DENIAL
    emphasis = _emphasis(corpus)
    if algorithm != "lexicon":
        values += _pmi(corpus, _exact(values * emphasis), is_denied, ~skipped & (known == 0), least_z)
    return _exact(values * emphasis)


def _exact(values: Array) -> Array:
    return np.round(values / _GRAIN) * _GRAIN


def _reached(corpus: Corpus, flags: Array, steps: range) -> Array:
    """Whether a flag stands one of these steps away, in the same clause."""
    reached = np.zeros(len(flags), bool)
    flagged = np.flatnonzero(flags)
    for step in steps:
        places = np.clip(flagged - step, 0, len(flags) - 1)
        reached[places[(corpus.clause[places] == corpus.clause[flagged]) & (places != flagged)]] = True
    return reached


def _emphasis(corpus: Corpus) -> Array:
    """What comes before a sentence's last "but" counts for less."""
    buts = np.flatnonzero(corpus.among({"but"}))
    last = np.full(len(corpus.document), -1)
    np.maximum.at(last, corpus.sentence[buts], buts)
    return np.where(np.arange(len(corpus.word)) < last[corpus.sentence], _BEFORE_BUT, 1)


def _pmi(corpus: Corpus, values: Array, is_denied: Array, is_open: Array, least_z: float) -> Array:
    """PMI(word, positive) - PMI(word, negative), after Turney 2002, for each open place.

    A hit is a document of the same group whose known words lean that way. A denied word is a word of its own.
    """
    side = np.sign(np.bincount(corpus.document, corpus.sentence_sums(values)))
    group = np.zeros(len(side), np.int64)
    group[corpus.document] = corpus.group
    usual = (np.bincount(group, side > 0) + 1) / (np.bincount(group, side != 0) + 2)

    width, document = 2 * len(corpus.vocabulary), corpus.document[corpus.sentence[is_open]]
    hits, hit_of = np.unique(document * width + 2 * corpus.word[is_open] + is_denied[is_open], return_inverse=True)
    words, word_of = np.unique(group[hits // width] * width + hits % width, return_inverse=True)
    good, bad = (np.bincount(word_of, side[hits // width] == sign) for sign in (1, -1))
    share, seen = usual[words // width], good + bad
    pmi = np.log2((good / share + _PRIOR) / (bad / (1 - share) + _PRIOR))
    leans = np.abs(good - seen * share) >= least_z * np.sqrt(seen * share * (1 - share))
    learnt = np.zeros(len(values))
    learnt[is_open] = (pmi * leans)[word_of][hit_of]
    return learnt


def sentiment(rows: pa.Table, job: Job, algorithm: str, constants: Given) -> dict[str, pa.Table]:
    corpus = read_corpus(rows, job)
    values = orientations(corpus, algorithm, constants, _LEAST_Z)
    job.check()
    sums, weights = (np.bincount(corpus.document, corpus.sentence_sums(each)) for each in (values, np.abs(values)))
    if silent := int((weights == 0).sum()):
        job.notices.append(
            f"No word of known orientation, and so a sentiment of 0: {counted(silent, 'document')}. "
            "The settings positive and negative add words."
        )
    documents, first = np.unique(arrow.numbers(rows["document"], np.int64), return_index=True)
    scores = {
        "_group": corpus.group[first].astype(np.int32),
        "document": documents,
        "sentiment": sums / (weights + _DOUBT),
    }
    return {"scores": arrow.table({name: arrow.wrap(column) for name, column in scores.items()})}
