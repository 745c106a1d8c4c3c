"""What a method of clustering is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from dbmine.errors import counted
from dbmine.kernels.clusters import kmeans
from dbmine.kernels.clusters.quality import Choice, choose_k, choose_medoids
from dbmine.kernels.job import Answer, Array, Job
from dbmine.kernels.space.metric import Metric, distances
from dbmine.learners.lesson import Lesson
from dbmine.learners.space import different, drawn, first_different, metric_of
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


class Points(ABC):
    """In memory or in parts. Work on a few of them goes to where they are."""

    space: Space
    lesson: Lesson

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def on_sample(self, size: int, work: Callable[[Array, Job], Answer]) -> Answer:
        """At most so many, in an order that their values decide."""

    @abstractmethod
    def on_different(self, most: int, work: Callable[[Array, Job], Answer]) -> Answer:
        """Those that `first_different` gives."""

    @abstractmethod
    def count_different(self, most: int) -> int: ...

    @cached_property
    def metric(self) -> Metric:
        return metric_of(self.space)

    @cached_property
    def k(self) -> int:
        """The number of clusters that was asked for, if so many rows differ; or else one that suits the points."""
        lesson = self.lesson
        if given := lesson.settings.get("k"):
            if (most := self.count_different(given)) < given:
                lesson.notices.append(
                    f"k is {given}, but there can be only {counted(most, 'cluster')}: no more rows differ."
                )
            return most
        if self.metric.band >= 0:
            k = self.on_sample(_WARPED_ROWS, partial(_choose_warped, self.metric))
            lesson.notices.append(f"With no k given, it is {k}, which has the best silhouette.")
            return k
        k, has_gaps = self.on_sample(_CHOOSING_ROWS, partial(_choose, self.metric.caps, lesson.setting("seed", 0)))
        why = "the clusters stand apart" if has_gaps else "the rows have no clear gaps, and these segments fit best"
        why = why if k > 1 else "the rows are all alike"
        lesson.notices.append(f"With no k given, it is {k}: {why}.")
        return k

    def start(self, k: int) -> tuple[Array, float]:
        """The best centres for a sample, from which all rows go on; and when they count as settled."""
        size = max(_STARTING_ROWS, 200 * k)
        is_whole, best = len(self) <= size, partial(_best_centres, self.metric.caps, k, self.lesson.setting("seed", 0))
        starts, settled = self.lesson.setting("starts", 10 if is_whole else 4), 0 if is_whole else kmeans.SETTLED
        centres = self.on_sample(size, partial(best, starts, 10 * settled))
        if len(centres) < k and not is_whole:  # the sample lacks rare rows
            centres = self.on_different(size, partial(best, 1, 0))
        return centres, settled


def _choose(caps: Array, seed: int, sample: Array, job: Job) -> Choice:
    return choose_k(sample, caps, seed, job)


def _choose_warped(metric: Metric, sample: Array, job: Job) -> int:
    sample = different(sample)[0]
    return choose_medoids(distances(sample, sample, metric, job), job)


def _best_centres(caps: Array, k: int, seed: int, starts: int, settled: float, sample: Array, job: Job) -> Array:
    return kmeans.best_of(starts, sample, caps, k, seed, job, settled).centres


@dataclass(frozen=True)
class Cloud(Points):
    space: Space
    points: Array  # [dimension, row]
    lesson: Lesson

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def sample(self, size: int) -> Array:
        return self.points.take(drawn(list(self.points), size, size, self.lesson.setting("seed", 0)), axis=1)

    def on_sample(self, size: int, work: Callable[[Array, Job], Answer]) -> Answer:
        return work(self.sample(size), self.lesson.job)

    def on_different(self, most: int, work: Callable[[Array, Job], Answer]) -> Answer:
        return work(first_different(self.points, most), self.lesson.job)

    def count_different(self, most: int) -> int:
        return int(some_different(self.points, most).shape[1])

    def k_means(self, k: int) -> kmeans.Clustering:
        centres, settled = self.start(k)
        return kmeans.refined(self.points, self.metric.caps, centres, self.lesson.job, settled)

    def refuse_beyond(self, rows: int, method: str, instead: str) -> None:
        if len(self) > rows:
            what = f"{method} takes at most {rows:,} rows, not {len(self):,}, as its cost grows with their square"
            raise self.lesson.job.past_limit(what, f"Write USING {instead}")


def some_different(points: Array, most: int) -> Array:
    """The first few rows mostly have enough."""
    found = first_different(points[:, : 20 * most], most)
    return found if found.shape[1] == most else first_different(points, most)
