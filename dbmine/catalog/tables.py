"""The catalog's tables. What is stored in them must open in every later release: docs/models.md has the format."""

from dataclasses import dataclass

from dbmine.quoting import literal, name

FORMAT = 1
SCHEMA = "dbmine"

TABLES = {
    "models": (
        "name VARCHAR, format INTEGER, knowledge VARCHAR, method VARCHAR, statement VARCHAR, trained_at TIMESTAMPTZ, "
        "id VARCHAR, source_database VARCHAR, source_schema VARCHAR"
    ),
    "model_columns": (
        "model VARCHAR, role VARCHAR, position INTEGER, name VARCHAR, source VARCHAR, kind VARCHAR, subject VARCHAR, "
        "categories VARCHAR[], has_missing BOOLEAN, has_others BOOLEAN, typical DOUBLE"
    ),
    "model_parts": "model VARCHAR, part INTEGER, keys VARCHAR[], method VARCHAR, form VARCHAR, classes INTEGER[]",
    "model_parameters": "model VARCHAR, part INTEGER, name VARCHAR, shape BIGINT[], is_whole BOOLEAN, numbers DOUBLE[]",
    "model_figures": "model VARCHAR, part INTEGER, name VARCHAR, value DOUBLE",
}


@dataclass(frozen=True)
class Header:
    """Some of a model's row in `models`."""

    id: str  # new at each training
    knowledge: str
    method: str
    statement: str
    source_database: str | None  # the current one when the statement was first run; None if that is the model's own
    source_schema: str


@dataclass(frozen=True)
class Place:
    """Where a model is, or is to be."""

    database: str
    model: str = ""

    @property
    def schema(self) -> str:
        return f"{name(self.database)}.{SCHEMA}"

    @property
    def result(self) -> str:
        """The table of what the model's FIND gave."""
        return f"{self.schema}.{name('result_' + self.model)}"

    @property
    def macro(self) -> str:
        return f"{name(self.database)}.main.{name('apply_' + self.model)}"

    def view(self, kind: str) -> str:
        return f"{self.schema}.{name(f'{kind}_{self.model}')}"

    def rows(self, table: str) -> str:
        """The FROM and WHERE of a query for the model's rows in a table."""
        return f"FROM {self.schema}.{table} WHERE {'name' if table == 'models' else 'model'} = {literal(self.model)}"
