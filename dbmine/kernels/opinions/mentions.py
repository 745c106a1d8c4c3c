"""Where product features are named. Where a word stands tells a noun, in place of a part-of-speech model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.opinions.corpus import Corpus, firsts, is_korean, shifted
from dbmine.kernels.opinions.orientation import is_negator

_DETERMINERS = frozenset({"the", "its", "this", "their"})
_BEFORE_VERBS = frozenset({"i", "we", "you", "they", "to"})
# fmt: off
_EMPTY_NOUNS = frozenset({
    "thing", "one", "way", "time", "lot", "bit", "people", "everything", "something", "anything", "enough", "rest",
})
# fmt: on
_PARTICLES = tuple("이가은는을를도")  # of a Korean noun
_NOMINAL = 0.3  # of a feature's mentions, at least so many stand as only a noun does
_FAINT = 0.5  # a word of less valence can begin a name, as in "hard drive"


class Mentions(NamedTuple):
    place: Array  # of the first word
    length: Array
    feature: Array  # an index into `names`
    names: Sequence[str]


def _bare(word: str) -> str:
    return word[:-1] if is_korean(word) and len(word) > 2 and word.endswith(_PARTICLES) else word


def _bases(corpus: Corpus, singulars: Mapping[str, str]) -> list[str]:
    """For each word of the vocabulary: a plural's singular, and a Korean noun without its particle."""
    return [_bare(singulars.get(word, word)) for word in corpus.vocabulary]


def given_features(corpus: Corpus, singulars: Mapping[str, str], features: Sequence[Mapping[str, Any]]) -> Mentions:
    """Each has a `name` and its `words` in the singular. The longest feature takes its words first."""
    is_free = np.ones(len(corpus.word), bool)
    found = []
    for number, words in sorted(enumerate(each["words"] for each in features), key=lambda each: -len(each[1])):
        is_match = np.full(len(corpus.word), bool(words))
        for step, word in enumerate(words):
            plurals = (plural for plural, singular in singulars.items() if singular == word)
            forms = {word, *plurals, *(word + particle for particle in _PARTICLES)}
            is_match &= shifted(corpus.among(forms) & is_free, step)
        places = np.flatnonzero(is_match)
        for step in range(len(words)):
            is_free[places + step] = False
        found.append(np.stack([places, np.full_like(places, len(words)), np.full_like(places, number)]))
    place, length, feature = np.concatenate(found, axis=1)
    return Mentions(place, length, feature, [each["name"] for each in features])


def frequent_features(
    corpus: Corpus, singulars: Mapping[str, str], valence: Array, is_stop: Array, support: Sequence[int]
) -> Mentions:
    """Frequent nouns and pairs of them. A word counts alone only where it is in no frequent pair."""
    bases = _bases(corpus, singulars)
    index = {base: at for at, base in enumerate(dict.fromkeys(bases))}
    word = np.array([index[base] for base in bases], np.int64)[corpus.word]
    could = np.array(
        [len(b) > 1 and b[0].isalpha() and b not in _EMPTY_NOUNS and not is_negator(b) for b in bases], bool
    )
    is_word = could[corpus.word] & ~is_stop
    is_open = is_word & (valence == 0)
    is_adjective = (valence != 0) & ~shifted(corpus.among(_BEFORE_VERBS), -1)
    is_led = shifted(corpus.among(_DETERMINERS) | is_adjective, -1)
    is_last = ~shifted(is_open, 1)
    is_marked = corpus.flags(lambda each: _bare(each) != each)[corpus.word]
    sizes = np.bincount(corpus.group).tolist()
    least = np.array([max(2, -(-size * support[0] // support[1])) for size in sizes], np.int64)

    pair = (word + 1) * len(index) + shifted(word, 1)
    places = np.flatnonzero(is_word & (np.abs(valence) < _FAINT) & ~is_last & ~is_marked)
    pairs = _nouns(corpus, places, pair, is_led & shifted(is_last, 1), np.maximum(least // 2, 3))
    is_open[pairs] = is_open[pairs + 1] = False
    singles = _nouns(corpus, np.flatnonzero(is_open), word, (is_led & is_last) | is_marked, least)
    place, length = np.concatenate([pairs, singles]), np.repeat([2, 1], [len(pairs), len(singles)])
    feature = _in_groups(corpus, place, np.concatenate([pair[pairs], word[singles]]))
    return Mentions(place, length, feature, _names(corpus, place, length, feature))


def _in_groups(corpus: Corpus, places: Array, phrase: Array) -> Array:
    """Numbers the phrases from 0, apart in each group."""
    phrases, number = np.unique(phrase, return_inverse=True)
    return np.unique(corpus.group[corpus.sentence[places]] * len(phrases) + number, return_inverse=True)[1]


def _nouns(corpus: Corpus, places: Array, phrase: Array, is_nominal: Array, least: Array) -> Array:
    """Those of the places whose phrase is a noun, and in as many sentences as its group asks."""
    key, sentence, width = _in_groups(corpus, places, phrase[places]), corpus.sentence[places], len(corpus.group)
    counts = np.bincount(np.unique(key * width + sentence) // width)
    is_noun = np.bincount(key, is_nominal[places]) >= _NOMINAL * np.bincount(key)
    kept: Array = places[is_noun[key] & (counts[key] >= least[corpus.group[sentence]])]
    return kept


def _names(corpus: Corpus, place: Array, length: Array, feature: Array) -> list[str]:
    """Each feature's commonest spelling."""
    spelling = corpus.word[place].astype(np.int64) * len(corpus.vocabulary) + corpus.word[place + length - 1]
    spellings, number = np.unique(spelling, return_inverse=True)
    _, first, counts = np.unique(feature * len(spellings) + number, return_index=True, return_counts=True)
    best = first[firsts(feature[first], -counts, spelling[first])]
    phrases = (corpus.word[at : at + size] for at, size in zip(place[best], length[best], strict=True))
    return [" ".join(_bare(corpus.vocabulary[word]) for word in phrase) for phrase in phrases]
