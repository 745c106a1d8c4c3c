"""Peers for keywords, topics, sentiment and summaries."""

import numpy as np
import pandas as pd
from scipy import special
from sklearn import cluster, decomposition, feature_selection, preprocessing
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.peers.reading import SKLEARN, on_frame


def _of_texts(name, function):
    return on_frame(name, lambda frame: function(frame["body"].tolist(), frame["label"]))


def _counts(texts, vectorizer=CountVectorizer, **settings):
    return vectorizer(stop_words="english", **settings).fit_transform(texts)


def _polarities(texts, _):
    return pd.DataFrame(map(SentimentIntensityAnalyzer().polarity_scores, texts))


def _mutual_information(texts, labels):
    """Of each term's 2 x 2 table with each class. scikit-learn's own function loops over the terms in Python."""
    has, classes = _counts(texts, binary=True), preprocessing.label_binarize(labels, classes=labels.cat.categories)
    both, term, own = has.T @ classes / len(texts), np.asarray(has.mean(axis=0)).T, classes.mean(axis=0)
    cells = both, term - both, own - both, 1 - term - own + both
    return sum(map(special.entr, (term, 1 - term, own, 1 - own))) - sum(special.entr(each.clip(0)) for each in cells)


def _term_strength(texts, _):
    weights = _counts(texts, TfidfVectorizer, min_df=0.01)
    has, related = (weights > 0) * 1.0, (weights @ weights.T >= 0.3) * 1.0
    return has.multiply(related @ has).sum(axis=0) / (has.T @ related.sum(axis=1)).T


def _subsumers(texts, _):
    has = _counts(texts, binary=True, min_df=0.01)
    together = (has.T @ has).toarray()
    sizes = together.diagonal()
    return np.where((together >= 0.8 * sizes[:, None]) & (sizes > sizes[:, None]), sizes, np.inf).argmin(axis=1)


def _orientations(texts, _):
    """With no negation, so it does less."""
    vectorizer = CountVectorizer()
    counts = vectorizer.fit_transform(texts)
    words = vectorizer.get_feature_names_out()
    lean = counts @ (np.isin(words, ["good", "great", "excellent"]) * 1.0 - np.isin(words, ["poor", "terrible"]))
    positive, negative = ((counts.T @ side + 1) / side.sum() for side in (lean > 0, lean < 0))
    return counts @ np.log(positive / negative)


def _summarizing(key_sentences):
    def summaries(frame):
        sentences = frame.assign(body=frame["body"].astype(str).str.split(". ", regex=False)).explode("body")
        weights, labels = _counts(sentences["body"], TfidfVectorizer), sentences["label"].cat.codes.to_numpy()
        return [key_sentences(weights[labels == label]) for label in np.unique(labels)]

    return on_frame(SKLEARN, summaries)


_NMF = decomposition.NMF(8, init="nndsvda", random_state=0)
_LDA = decomposition.LatentDirichletAllocation(8, max_iter=5, random_state=0)
KEYWORDS = {
    "tfidf": _of_texts(SKLEARN, lambda texts, _: _counts(texts, TfidfVectorizer).mean(axis=0)),
    "frequency": _of_texts(SKLEARN, lambda texts, _: _counts(texts, binary=True).mean(axis=0)),
    "chi_square": _of_texts(SKLEARN, lambda texts, labels: feature_selection.chi2(_counts(texts), labels)),
    "mutual_information": _of_texts(SKLEARN, _mutual_information),
    "term_strength": _of_texts(SKLEARN, _term_strength),
}
TOPICS = {
    "nmf": _of_texts(SKLEARN, lambda texts, _: _NMF.fit(_counts(texts, TfidfVectorizer, min_df=2))),
    "lda": _of_texts(SKLEARN, lambda texts, _: _LDA.fit(_counts(texts, min_df=2))),
}
SUBSUMPTION = _of_texts(SKLEARN, _subsumers)
SENTIMENT = dict.fromkeys(("hybrid", "lexicon"), _of_texts("vaderSentiment", _polarities))
SENTIMENT["pmi"] = _of_texts(SKLEARN, _orientations)
SUMMARIES = {
    "clusters": _summarizing(lambda own: cluster.KMeans(3, random_state=0).fit_transform(own).argmin(axis=0)),
    "centroid": _summarizing(lambda own: np.argsort(-(own @ np.ravel(own.mean(axis=0))))[:3]),
}
