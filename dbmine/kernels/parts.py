"""Rows that are too many for memory, and lie in parts: in a file on this machine, or on a cluster's executors.

Work goes to the parts, and only its answers come back. It may be sent to another process, so it is a module's function
or a `partial` of one, and never a closure. It leaves its part unchanged. Its errors come back, its notices do not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import pyarrow as pa

from dbmine.kernels.job import Job

Part = TypeVar("Part")
Answer = TypeVar("Answer")


class Parts(ABC, Generic[Part]):
    count: int  # at least 1. A part may have no rows

    @abstractmethod
    def map(self, work: Callable[[Part, Job], Answer], job: Job) -> Iterator[Answer]:
        """One pass: each part's answer, in their order."""

    @abstractmethod
    def kept(self, work: Callable[[Part, Job], Answer], job: Job) -> "Parts[Answer]":
        """The answers as parts, which are computed once and stay where they are."""

    @abstractmethod
    def joined(self, work: Callable[[Part, Job], Answer], job: Job) -> "Parts[list[Answer]]":
        """One part that has all the answers, such as a sample: rows never come to the caller."""

    @abstractmethod
    def shuffled(self, work: Callable[[Part, Job], list[Answer]], count: int, job: Job) -> "Parts[list[Answer]]":
        """So many new parts. The work gives a piece for each, and each has its pieces in the order of these parts."""

    def total(self, work: Callable[[Part, Job], Answer], merge: Callable[[Answer, Answer], Answer], job: Job) -> Answer:
        """One pass, with the answers merged in any order."""
        return reduce(merge, self.map(work, job))

    def viewed(self, work: Callable[[Part, Job], Answer]) -> "Parts[Answer]":
        """The answers as parts, which are computed anew in each pass."""
        return _View(self, work)


class TableParts(Parts[pa.Table]):
    """A kernel's input."""

    schema: pa.Schema

    @abstractmethod
    def cut(self, key: str, job: Job) -> dict[int, Parts[pa.Table]]:
        """Each group's rows, in parts that share no value of the key. Where a value goes is as good as random.

        Rows with no key may be left out.
        """

    def release(self) -> None:
        """Free the room that these parts take, and all that were made of them, unless their runner sees to that."""


class _View(Parts[Part]):
    def __init__(self, parts: Parts[Any], view: Callable[[Any, Job], Part]) -> None:
        self._parts, self._view, self.count = parts, view, parts.count

    def map(self, work: Callable[[Part, Job], Answer], job: Job) -> Iterator[Answer]:
        return self._parts.map(partial(_in_turn, self._view, work), job)

    def kept(self, work: Callable[[Part, Job], Answer], job: Job) -> Parts[Answer]:
        return self._parts.kept(partial(_in_turn, self._view, work), job)

    def joined(self, work: Callable[[Part, Job], Answer], job: Job) -> Parts[list[Answer]]:
        return self._parts.joined(partial(_in_turn, self._view, work), job)

    def shuffled(self, work: Callable[[Part, Job], list[Answer]], count: int, job: Job) -> Parts[list[Answer]]:
        return self._parts.shuffled(partial(_in_turn, self._view, work), count, job)

    def total(self, work: Callable[[Part, Job], Answer], merge: Callable[[Answer, Answer], Answer], job: Job) -> Answer:
        return self._parts.total(partial(_in_turn, self._view, work), merge, job)


def _in_turn(first: Callable[[Any, Job], Part], then: Callable[[Part, Job], Answer], part: Any, job: Job) -> Answer:
    return then(first(part, job), job)
