"""What a running kernel is given: its rows by group, threads, limits, and a way to speak to the user."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dbmine.errors import LimitError

if TYPE_CHECKING:
    from dbmine.kernels.parts import Parts

MAX_CELLS = 2**31 - 1  # rows of an input, and elements of a column of lists: both have 32-bit offsets

Array = NDArray[Any]
Part = TypeVar("Part")
Answer = TypeVar("Answer")


class Lists(NamedTuple):
    """A column of lists: row i is values[offsets[i]:offsets[i + 1]]."""

    offsets: Array
    values: Any  # an Array, or Lists again


Columns = Mapping[str, Array | Lists]


@dataclass(frozen=True)
class Group:
    """The rows of one FOR EACH group."""

    name: str  # such as "Country = France"; empty without FOR EACH
    columns: Mapping[str, Array]
    parts: "Parts[Mapping[str, Array]] | None" = None  # in place of the columns


class CancelledError(Exception):
    """Unwinds a kernel whose answer nobody waits for."""


class Job:
    """One call of a kernel."""

    def __init__(self, threads: int, memory_limit: int, group_names: Sequence[str] | None = None) -> None:
        self.group_names = group_names  # by `_group`; None without FOR EACH
        self.threads = threads
        self.memory_limit = memory_limit
        self.label_bytes = 0.0  # what one label in the result weighs once it is decoded
        self.stop = np.zeros(1, np.int8)  # long loops poll this, and their answer is void once it is set
        self.notices: list[str] = []
        self.done = 0.0  # the share of the work that is finished
        self._is_cancelled = False
        self._group = ""
        self._share = 0.0  # the running group's share of the work
        self._kept = 0.0  # bytes that stay in use until the job ends
        self._thread = threading.local()
        self._pool = ThreadPoolExecutor(threads, "dbmine", setattr, (self._thread, "is_pooled", True))

    def each_group(self, groups: Sequence[Group], work: Callable[[int], Answer]) -> list[Answer]:
        """Call `work` with each group's index in turn. Limits that it meets name the group."""
        answers = []
        self._share = 1 / max(len(groups), 1)
        for index, group in enumerate(groups):
            self._group, self.done = group.name, index * self._share
            answers.append(work(index))
            self.check()
        self._group = ""
        return answers

    def map(
        self, work: Callable[[Part], Answer], parts: Iterable[Part], progress: float = 0.0, is_small: bool = False
    ) -> list[Answer]:
        """Run the parts on the job's threads. `progress` is the share of the group's work that they make up.

        A part's own parts stay on its thread, as the others may all be waiting likewise.
        """
        if self._is_in_part:
            return [self._unless_stopped(work(part)) for part in parts]
        parts = list(parts)
        answers: dict[int, Answer] = {}
        failures: list[Exception] = []

        def run(index: int) -> None:
            if self.stop[0]:
                return
            try:
                answers[index] = work(parts[index])
            except Exception as failure:
                failures.append(failure)
                self.stop[0] = 1
            self.done += progress * self._share / len(parts)

        list((map if is_small or len(parts) < 2 or self.threads == 1 else self._pool.map)(run, range(len(parts))))
        if failures:
            self.stop[0] = 0
        self.check()
        if failures:
            raise failures[0]
        return [answers[index] for index in range(len(parts))]

    @property
    def _is_in_part(self) -> bool:
        return hasattr(self._thread, "is_pooled")

    def _unless_stopped(self, answer: Answer) -> Answer:
        if self.stop[0]:
            raise CancelledError
        return answer

    def aside(self, work: Callable[[Part, "Job"], Answer], part: Part) -> Answer:
        """Work on one part of the rows. The memory that it keeps, its notices and its progress end with it."""
        self.check()
        before = self._kept, self.notices, self._share
        self.notices, self._share = [], 0.0
        try:
            return work(part, self)
        finally:
            self._kept, self.notices, self._share = before

    def rounds(self, count: int) -> Iterator[int]:
        """Counts rounds that make up the group's work."""
        for number in range(count):
            self.check()
            yield number
            self.done += self._share / count

    def parts_for(self, size: int, grain: int, per_thread: int = 1) -> int:
        """How many parts to cut work into, so that none is much smaller than `grain`."""
        return 1 if self._is_in_part else max(1, min(size // grain, self.threads * per_thread))

    @property
    def free_memory(self) -> float:
        return self.memory_limit - self._kept

    def need(self, size: float, ways_out: str) -> None:
        """Refuse work that takes `size` more bytes than the memory limit leaves."""
        if size > self.free_memory:
            needed, limit = (f"{each / 2**20:,.0f} MiB" for each in (self._kept + size, self.memory_limit))
            raise self.past_limit(
                f"The work needs at least {needed}, which is more memory than DuckDB's memory_limit ({limit})",
                f"{ways_out}, or raise the limit with SET memory_limit",
            )

    def keep(self, size: float, ways_out: str) -> None:
        """Like `need`, for bytes that stay in use."""
        self.need(size, ways_out)
        self._kept += size

    def past_limit(self, what: str, ways_out: str) -> LimitError:
        place = f", reached in the group {self._group}" if self._group else ""
        return LimitError(f"{what}{place}. {ways_out}.")

    def cancel(self) -> None:
        self._is_cancelled = True
        self.stop[0] = 1

    def check(self) -> None:
        if self._is_cancelled:
            raise CancelledError

    def close(self) -> None:
        self._pool.shutdown(wait=False)


def spans(size: int, parts: int) -> list[tuple[int, int]]:
    """Cut range(size) into nearly equal (begin, end) pairs."""
    return [(size * part // parts, size * (part + 1) // parts) for part in range(parts)]
