"""Opinions by product feature, after Hu and Liu 2004."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels import arrow
from dbmine.kernels.job import Array, Job
from dbmine.kernels.opinions.corpus import Corpus, firsts, read_corpus
from dbmine.kernels.opinions.lexicon import known_valences
from dbmine.kernels.opinions.mentions import Mentions, frequent_features, given_features
from dbmine.kernels.opinions.orientation import orientations

_LEAST_Z = 4.0  # a learnt word can be a sentence's only opinion, so it must be beyond doubt
_REACH = 12  # words between a feature and an opinion of it
_UNIT = math.lcm(*range(1, _REACH + 1))  # every distance divides it, so sums stay exact


def opinions(
    rows: pa.Table, job: Job, algorithm: str, support: Sequence[int], constants: dict[str, Any]
) -> dict[str, pa.Table]:
    corpus = read_corpus(rows, job)
    singulars = {each["word"]: each["singular"] for each in constants["plurals"]}
    valence = known_valences(corpus.vocabulary, "lexicon", constants)[corpus.word]
    is_stop = corpus.among(frozenset(constants["stop_words"]))
    if constants["features"]:
        mentions = given_features(corpus, singulars, constants["features"])
    else:
        mentions = frequent_features(corpus, singulars, valence, is_stop, support)
    job.check()
    is_neutral = is_stop & (valence == 0)
    for step in range(mentions.length.max(initial=0)):
        is_neutral[mentions.place[mentions.length > step] + step] = True
    values = orientations(corpus, algorithm, constants, _LEAST_Z, is_neutral)
    job.check()
    found = _tally(corpus, mentions, _verdicts(corpus, mentions, values), rows["sentence"], job)
    if constants["features"]:
        if unseen := sorted({*mentions.names} - {*found["feature"].to_pylist()}):
            job.notices.append(f"No sentence has an opinion of: {', '.join(unseen)}.")
    elif len(rows) and not len(found):
        job.notices.append("No feature has an opinion near it. Lower support, or name them WITH features 'a, b'.")
    return {"features": found}


def _verdicts(corpus: Corpus, mentions: Mentions, values: Array) -> Array:
    """For each mention: the opinion words of its clause over their distances, or failing those, its sentence's."""
    near = np.zeros(len(mentions.place))
    for distance in range(1, _REACH + 1):
        for places in (mentions.place - distance, mentions.place + mentions.length - 1 + distance):
            inside = np.clip(places, 0, len(values) - 1)
            is_near = (inside == places) & (corpus.clause[inside] == corpus.clause[mentions.place])
            near += values[inside] * is_near * (_UNIT // distance)
    return np.where(near != 0, near, corpus.sentence_sums(values)[corpus.sentence[mentions.place]])


def _tally(corpus: Corpus, mentions: Mentions, verdicts: Array, texts: pa.ChunkedArray, job: Job) -> pa.Table:
    """A sentence counts once for a feature. The sample is the most outspoken for its length, on the larger side."""
    width = max(len(mentions.names), 1)
    votes, vote_of = np.unique(corpus.sentence[mentions.place] * width + mentions.feature, return_inverse=True)
    verdict = np.bincount(vote_of, verdicts)
    sentence, feature = np.divmod(votes[verdict != 0], width)
    verdict = verdict[verdict != 0]
    keys, key = np.unique(corpus.group[sentence] * width + feature, return_inverse=True)
    positive, negative = (np.bincount(key, verdict * sign > 0).astype(np.int64) for sign in (1, -1))
    force = verdict * np.where(positive >= negative, 1, -1)[key] / np.bincount(corpus.sentence)[sentence]
    text, spelt = arrow.encode(arrow.without_views(texts).take(arrow.wrap(sentence)), job)
    return arrow.table(
        {
            "_group": arrow.wrap((keys // width).astype(np.int32)),
            "feature": arrow.texts(mentions.names).take(arrow.wrap(keys % width)),
            "positive": arrow.wrap(positive),
            "negative": arrow.wrap(negative),
            "sentence": spelt.take(arrow.wrap(text[firsts(key, -force, text)])).cast(pa.string()),
        }
    )
