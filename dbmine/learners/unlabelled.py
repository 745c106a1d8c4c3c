"""Rows that have no target, for clusters and outliers: reading them, and handing back something for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from dbmine.errors import DataError
from dbmine.kernels import arrow
from dbmine.kernels.job import Answer, Array, Group, Job
from dbmine.kernels.learning.cases import Cases
from dbmine.learners.attributes import read_input
from dbmine.learners.lesson import Lesson, refuse_many_parts
from dbmine.learners.target import read_labels

Outputs = dict[str, pa.Table]

_GROUP_NOTICES = 6


@dataclass(frozen=True)
class Unlabelled:
    cases: Cases  # of all groups; their target means nothing
    lesson: Lesson
    places: Array  # of each row in the input, from 0
    groups: Mapping[int, Array | None]  # the rows of each; None for all
    truths: Array | None  # under EVALUATE, the codes of ACCORDING TO
    labels: Sequence[str]  # of those

    @classmethod
    def read(
        cls, rows: pa.Table, job: Job, settings: Mapping[str, Any], is_stored: bool = False, **reading: Any
    ) -> "Unlabelled":
        read, corpus = read_input(rows, job, **{"refuses_infinity": True, **reading})
        attributes = [attribute for attribute, _ in read]
        levels = [len(attribute.categories) for attribute in attributes]
        cases = Cases([column for _, column in read], levels, np.zeros(len(rows), np.int32), 0)
        groups: dict[int, Array | None] = {0: None} if len(rows) else {}
        if "_group" in rows.column_names:
            groups = dict(enumerate(arrow.group_rows(arrow.groups_of(rows))))
        if is_stored and not groups:
            raise DataError("There are no rows to learn from.")
        if is_stored:
            refuse_many_parts(len(groups), job)
        truths, labels = read_labels(rows["target"], job) if "target" in rows.column_names else (None, [])
        places = arrow.numbers(rows["row"], np.int64) - 1 if "row" in rows.column_names else np.empty(0, int)
        return cls(cases, Lesson(settings, attributes, job, [], corpus), places, groups, truths, labels)

    def cases_of(self, rows: Array | None) -> Cases:
        return self.cases if rows is None else self.cases.take(rows)

    def truths_of(self, rows: Array | None) -> Array | None:
        return self.truths if rows is None or self.truths is None else self.truths[rows]

    def by_group(self, work: Callable[[Array | None], Answer]) -> dict[int, Answer]:
        """A notice that only some groups give names one of them."""
        job, notices, rows = self.lesson.job, self.lesson.notices, list(self.groups.values())
        names = [job.group_names[number] if job.group_names else "" for number in self.groups]
        givers: dict[str, list[str]] = {}

        def answer(index: int) -> Answer:
            found = work(rows[index])
            for notice in dict.fromkeys(notices):
                givers.setdefault(notice, []).append(names[index])
            notices.clear()
            return found

        answers = job.each_group([Group(name, {}) for name in names], answer)
        for notice, own in list(givers.items())[:_GROUP_NOTICES]:
            where = f"In {own[0]}" + f" and {len(own) - 1:,} more" * (len(own) > 1)
            job.notices.append(notice if len(own) == len(names) else f"{where}: {notice}")
        if len(givers) > _GROUP_NOTICES:
            job.notices.append(f"Other groups have {len(givers) - _GROUP_NOTICES:,} more notices like these.")
        return dict(zip(self.groups, answers, strict=True))

    def places_of(self, rows: Array | None) -> Array:
        return self.places if rows is None else self.places[rows]

    def by_row(self, values: Mapping[int, Array | float], dtype: DTypeLike) -> Array:
        """Each group's values, in the order of the input."""
        ordered = np.empty(len(self.places), dtype)
        for group, own in values.items():
            ordered[self.places_of(self.groups[group])] = own
        return ordered

    def row_outputs(self, columns: Mapping[str, pa.Array]) -> Outputs:
        """Of columns that are in the order of the input."""
        return {"marks": arrow.table({"row": arrow.wrap(np.arange(1, len(self.places) + 1)), **columns})}
