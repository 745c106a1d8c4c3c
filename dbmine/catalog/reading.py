"""Finding and opening stored models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbmine.catalog.tables import FORMAT, SCHEMA, Header, Place
from dbmine.errors import DataError, StatementError, did_you_mean
from dbmine.language.syntax import ModelName
from dbmine.quoting import literal

if TYPE_CHECKING:
    from dbmine.models.row_model import RowModel

Reader = Callable[[str], Any]  # from a query to its rows in Arrow
RULES, CLUSTERS, OUTLIERS = "association rules", "clusters", "outliers"
SEQUENTIAL_RULES = "sequential rules"
RECOMMENDATIONS = "recommendations"
TRANSFORMS = ("imputation", "scaling", "bins", "components", "wavelets")


def refuse_newer(stored: int, what: str, position: int) -> None:
    if stored > FORMAT:
        message = (
            f"The {what} is stored in format {stored}, and this dbmine knows formats up to {FORMAT}. Upgrade dbmine."
        )
        raise DataError(message, position)


@dataclass(frozen=True)
class Model:
    place: Place
    header: Header
    sources: Mapping[str, str]  # a query for its rows of each table, and for its `result`
    read: Reader

    @property
    def is_rules(self) -> bool:
        return self.header.knowledge in (RULES, SEQUENTIAL_RULES)

    @property
    def is_transform(self) -> bool:
        return self.header.knowledge in TRANSFORMS

    @property
    def takes_series(self) -> bool:
        """Whether it has learnt from long rows, of which a kernel makes series."""
        return any(each["role"] == "series" for each in self.columns)

    @property
    def needs_dbmine(self) -> bool:
        """Whether its macro calls a kernel. To ask is to read, and keep, all that scoring needs."""
        if self.is_rules or self.is_transform or self.header.knowledge == RECOMMENDATIONS:
            return False
        return self.row_model.needs_kernel or self.takes_series

    def result_as_text(self, columns: str = "*") -> str:
        """A query for its result that reads no table."""
        rows = (
            f"SELECT coalesce(list(_one), []) AS all_rows FROM (SELECT {columns} FROM ({self.sources['result']})) _one"
        )
        [row] = self.read(f"SELECT all_rows::VARCHAR AS text, typeof(all_rows) AS type FROM ({rows})").to_pylist()
        return f"SELECT unnest(_text::{row['type']}, max_depth := 2) FROM (SELECT {literal(row['text'])} AS _text)"

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        return self._rows("model_columns", "position")

    @cached_property
    def parts(self) -> list[dict[str, Any]]:
        return self._rows("model_parts", "part")

    @cached_property
    def row_model(self) -> "RowModel":
        from dbmine.models.rows import row_model_of  # numpy loads only for a statement that needs it

        return row_model_of(self.columns, self.parts, self.read(self.sources["model_parameters"]))

    def _rows(self, table: str, order: str) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.read(f"FROM ({self.sources[table]}) ORDER BY {order} ASC").to_pylist()
        return rows


# By `#` and id, the models that REFRESH MODELS has yet to commit. The cursor by which a macro looks misses them.
UNCOMMITTED: dict[str, Model] = {}


@dataclass(frozen=True)
class Catalog:
    read: Reader
    current_database: Callable[[], str]

    def exists(self, place: Place, table: str = "models") -> bool:
        """Whether the database has ever had a model, or a hierarchy."""
        where = f"lower(database_name) = lower({literal(place.database)}) AND schema_name = '{SCHEMA}'"
        return bool(len(self.read(f"SELECT 1 FROM duckdb_tables() WHERE {where} AND table_name = '{table}'")))

    def is_table(self, name: str) -> bool:
        """Whether only tables have the name, and none with a generated column, which might be random."""
        same = f"= lower({literal(name)})"
        views = f"FROM duckdb_views() WHERE lower(view_name) {same}"
        is_stored = f"bool_and(sql NOT LIKE '% GENERATED ALWAYS %') AND NOT EXISTS ({views})"
        return bool(len(self.read(f"SELECT 1 FROM duckdb_tables() WHERE lower(table_name) {same} HAVING {is_stored}")))

    def place(self, model: ModelName) -> Place:
        """A macro, which cannot know what its database is attached as, gives `#` and its model's id for that."""
        if model.database and model.database.startswith("#"):
            databases = self.read("SELECT database_name FROM duckdb_databases()")[0].to_pylist()
            for place in (Place(database, model.name) for database in databases):
                if any(each.get("id") == model.database[1:] for each in self.headers(place)):
                    return place
            message = f"The macro of {model.name} can score only once the model is committed."
            raise StatementError(f"{message} Until then, write FROM (APPLY MODEL ...).")
        return Place(model.database or self.current_database(), model.name)

    def headers(self, place: Place, table: str = "models") -> list[dict[str, Any]]:
        return self.read(f"FROM {place.schema}.{table}").to_pylist() if self.exists(place, table) else []

    def find(self, model: ModelName) -> Model | None:
        if model.database in UNCOMMITTED:
            return UNCOMMITTED[model.database]
        place = self.place(model)
        header = next((each for each in self.headers(place) if each["name"].lower() == model.name.lower()), None)
        if header is None:
            return None
        refuse_newer(header["format"], f"model {model.name}", model.position)
        place = Place(place.database, header["name"])
        tables = ("model_columns", "model_parts", "model_parameters", "model_figures")
        sources = {table: place.rows(table) for table in tables} | {"result": f"FROM {place.result}"}
        return Model(place, Header(*(header[each.name] for each in fields(Header))), sources, self.read)

    def open(self, model: ModelName) -> Model:
        if found := self.find(model):
            return found
        place = self.place(model)
        advice = did_you_mean(model.name, (each["name"] for each in self.headers(place))) or " SHOW MODELS lists them."
        raise StatementError(f"The database {place.database} has no model {model.name}.{advice}", model.position)
