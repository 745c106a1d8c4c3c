"""What a method of clustering is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dbmine.errors import counted
from dbmine.kernels.clusters import kmeans
from dbmine.kernels.clusters.quality import choose_k, choose_medoids
from dbmine.kernels.job import Array
from dbmine.kernels.learning.cases import Cases, hashed
from dbmine.kernels.space.metric import Metric, distances
from dbmine.learners.lesson import Lesson
from dbmine.learners.space import different, metric_of
from dbmine.models.forms.clusters import Clusters
from dbmine.models.forms.space import Space

_CHOOSING_ROWS, _WARPED_ROWS = 1500, 300
_STARTING_ROWS = 10_000  # k-means tries several starts on so many, or on 200 for each cluster


@dataclass(frozen=True)
class Grouping:
    labels: Array  # from 0, in any order and perhaps with gaps; -1 is noise
    form: Callable[[], Clusters]  # with the same numbers
    extras: Mapping[str, Array] = field(default_factory=dict)  # by row
    figures: Mapping[str, float] = field(default_factory=dict)
    merges: Array | None = None


@dataclass(frozen=True)
class Cloud:
    space: Space
    points: Array  # [dimension, row]
    lesson: Lesson

    def __len__(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def metric(self) -> Metric:
        return metric_of(self.space)

    def sample(self, size: int) -> Array:
        """At most so many points, in an order that their values decide."""
        rows = np.arange(len(self))[Cases(list(self.points), (), self.points[0], 0).sample(size)]
        own = self.points[:, rows]
        order = np.argsort(hashed(list(own), len(rows), self.lesson.setting("seed", 0)))
        return np.ascontiguousarray(own[:, order[np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(int)]])

    @cached_property
    def k(self) -> int:
        """The number of clusters that was asked for, if so many rows differ; or else one that suits the points."""
        lesson = self.lesson
        if given := lesson.settings.get("k"):
            enough = different(self.points[:, : 20 * given])[0].shape[1] >= given
            most = given if enough else min(different(self.points)[0].shape[1], given)
            if most < given:
                lesson.notices.append(
                    f"k is {given}, but there can be only {counted(most, 'cluster')}: no more rows differ."
                )
            return int(most)
        if self.metric.band >= 0:
            sample = different(self.sample(_WARPED_ROWS))[0]
            k = choose_medoids(distances(sample, sample, self.metric, lesson.job), lesson.job)
            lesson.notices.append(f"With no k given, it is {k}, which has the best silhouette.")
            return k
        k, has_gaps = choose_k(self.sample(_CHOOSING_ROWS), self.metric.caps, lesson.setting("seed", 0), lesson.job)
        why = "the clusters stand apart" if has_gaps else "the rows have no clear gaps, and these segments fit best"
        why = why if k > 1 else "the rows are all alike"
        lesson.notices.append(f"With no k given, it is {k}: {why}.")
        return k

    def k_means(self, k: int) -> kmeans.Clustering:
        """Many rows go on from the best start on a sample, until they settle."""
        job, seed, caps = self.lesson.job, self.lesson.setting("seed", 0), self.metric.caps
        sample = self.sample(max(_STARTING_ROWS, 200 * k))
        is_whole = sample.shape[1] == len(self)
        starts = self.lesson.setting("starts", 10 if is_whole else 4)
        start = kmeans.best_of(starts, sample, caps, k, seed, job, 0 if is_whole else 10 * kmeans.SETTLED)
        if len(start.centres) < k and not is_whole:  # the sample lacks rare rows
            start = kmeans.best_of(1, different(self.points)[0], caps, k, seed, job)
        return kmeans.refined(self.points, caps, start.centres, job, 0 if is_whole else kmeans.SETTLED)

    def refuse_beyond(self, rows: int, method: str, instead: str) -> None:
        if len(self) > rows:
            what = f"{method} takes at most {rows:,} rows, not {len(self):,}, as its cost grows with their square"
            raise self.lesson.job.past_limit(what, f"Write USING {instead}")
