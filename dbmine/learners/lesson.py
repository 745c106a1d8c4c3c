"""What a method is given besides its cases, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from dbmine.kernels.job import Array, Job
from dbmine.models.attributes import Attribute
from dbmine.models.forms.form import Form

if TYPE_CHECKING:
    from dbmine.learners.documents import Corpus

MAX_PARTS = 1000

# The readable model, by column. `class` has class numbers. `scores` has a row of the form's scores for each row, from
# which come `prediction` and `confidence`.
Table = Mapping[str, Sequence[Any] | Array]


@dataclass(frozen=True)
class Lesson:
    settings: Mapping[str, Any]  # None where the statement gives no value
    attributes: Sequence[Attribute]
    job: Job
    notices: list[str]
    corpus: "Corpus | None" = None  # if the one attribute is a list of terms

    def setting(self, name: str, default: Any) -> Any:
        given = self.settings.get(name)
        return default if given is None else given


@dataclass(frozen=True)
class Learnt:
    form: Form
    table: Callable[[], Table] | None = None  # without one, the attributes are ranked by how they move the scores
    figures: Mapping[str, float] = field(default_factory=dict)


def importance_table(attributes: Sequence[Attribute], amounts: Array) -> Table:
    shares = amounts / (amounts.sum() or 1)
    order = np.argsort(-shares.round(12), kind="stable")
    return {"attribute": [attributes[at].name for at in order], "importance": shares[order]}


def refuse_many_parts(groups: int, job: Job) -> None:
    if groups > MAX_PARTS:
        raise job.past_limit(f"A model can have {MAX_PARTS:,} FOR EACH groups", "Make the column an attribute")
