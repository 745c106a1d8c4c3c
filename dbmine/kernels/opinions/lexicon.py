"""The words whose orientation is known beforehand: VADER's (Hutto and Gilbert 2014), seeds, and the user's own."""

import functools
import re
from collections.abc import Mapping, Sequence
from importlib import resources

import numpy as np

from dbmine.kernels.job import Array
from dbmine.kernels.opinions.corpus import is_korean

SEED_STRENGTH = 2.0  # on VADER's scale, from -4 to 4
# fmt: off
_POSITIVE = ("good", "great", "excellent", "nice", "best", "love", "wonderful", "perfect", "amazing", "happy",
             "좋", "최고", "만족", "훌륭", "추천")
_NEGATIVE = ("bad", "poor", "terrible", "awful", "worst", "hate", "horrible", "waste", "disappointed", "disappointing",
             "나쁘", "나쁜", "나빠", "최악", "별로", "실망", "싫", "불만", "불편")
# fmt: on
_SKIN_TONES = "".join(map(chr, range(0x1F3FB, 0x1F400)))
# Common ones, whose names do not say how they are meant.
_EMOJI = dict.fromkeys("👍👌👏❤😍🥰", SEED_STRENGTH) | dict.fromkeys("👎😡🤬🤮💩", -SEED_STRENGTH)
SEEDS = dict.fromkeys(_POSITIVE, SEED_STRENGTH) | dict.fromkeys(_NEGATIVE, -SEED_STRENGTH)


@functools.cache
def vader() -> dict[str, float]:
    """An emoji counts as the words of its name do."""
    valences = {word: float(valence) for word, valence, *_ in _lines("vader_lexicon.txt")}
    names = {emoji.replace("\ufe0f", ""): re.findall(r"\w+", name) for emoji, name in _lines("emoji_utf8_lexicon.txt")}
    return {emoji: sum(valences.get(word, 0) for word in name) for emoji, name in names.items()} | valences | _EMOJI


def _lines(file: str) -> list[list[str]]:
    text = (resources.files("vaderSentiment") / file).read_text(encoding="utf-8")
    return [line.split("\t") for line in text.splitlines() if line]


def known_valences(vocabulary: Sequence[str], algorithm: str, given: Mapping[str, Sequence[str]]) -> Array:
    """For each word. Korean joins endings to its stems, so a Korean word has the valence of its beginning."""
    own = dict.fromkeys(given["positive"], SEED_STRENGTH) | dict.fromkeys(given["negative"], -SEED_STRENGTH)
    known = (SEEDS if algorithm == "pmi" else SEEDS | vader()) | own | dict.fromkeys(given["neutral"], 0)

    def valence(word: str) -> float:
        if is_korean(word):
            return next((known[word[:end]] for end in range(min(len(word), 20), 0, -1) if word[:end] in known), 0)
        return known.get(word.rstrip(_SKIN_TONES), 0)

    return np.fromiter(map(valence, vocabulary), np.float64, len(vocabulary))
