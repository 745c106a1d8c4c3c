"""Counts and modes need every category, where a model knows only the commonest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.kernels.attributes.reading import Categories, read_attribute
from dbmine.kernels.job import Array
from dbmine.learners.unlabelled import Unlabelled
from dbmine.models.attributes import Attribute

_CAPPED = "Beyond the "  # how the notice about the commonest begins


def with_every_category(table: Unlabelled, rows: pa.Table, reading: Mapping[str, Any]) -> Unlabelled:
    job, attributes, columns = table.lesson.job, list(table.lesson.attributes), list(table.cases.columns)
    sources = {name: column for column, name, *_ in reading["attributes"]}
    for at, attribute in enumerate(attributes):
        if attribute.has_others:
            read = read_attribute(attribute.name, attribute.kind, rows[sources[attribute.name]], job)
            assert isinstance(read, Categories)
            texts = read.values.to_pylist()
            blanks = int(texts[0] == "")  # which sort first, and are missing
            columns[at] = np.maximum(read.codes - blanks, -1)
            attributes[at] = replace(attribute, categories=tuple(texts[blanks:]), has_others=False)
    job.notices[:] = [each for each in job.notices if not each.startswith(_CAPPED)]
    return with_attributes(table, attributes, columns)


def with_attributes(table: Unlabelled, attributes: list[Attribute], columns: list[Array]) -> Unlabelled:
    cases = replace(table.cases, columns=columns, levels=[len(each.categories) for each in attributes])
    return replace(table, cases=cases, lesson=replace(table.lesson, attributes=attributes))
