"""The text of a step as an executor gets it, where the driver's parameters and catalog are out of reach."""

from collections.abc import Iterable

from dbmine.catalog.tables import SCHEMA
from dbmine.language.parser import parameter_names
from dbmine.language.syntax import Parameters
from dbmine.language.tokens import Tokens, tokenize
from dbmine.language.verbs import with_values
from dbmine.runners.client import Client
from dbmine.spark.executor import NUMBERING, Carried, carried


def without_parameters(query: str, parameters: Parameters) -> str:
    if not parameter_names(query):
        return query
    tokens = Tokens(query, tokenize(query))
    written = with_values(tokens, 0, len(tokens), {f"p{name}": value for name, value in parameters.items()})
    return query[: tokens[0].start] + written + query[tokens[len(tokens) - 1].end :]


def numbered_on(query: str, numberings: Iterable[tuple[int, int]]) -> str:
    """With row numbers that go on from one part to the next."""
    encoded = query.encode()
    for begin, length in sorted(numberings, reverse=True):
        encoded = encoded[:begin] + NUMBERING.encode() + encoded[begin + length :]
    return encoded.decode()


class Luggage:
    """The tables of models and hierarchies that some steps read, each under the name of a step."""

    def __init__(self, client: Client) -> None:
        self.tables: dict[str, Carried] = {}
        self._client = client
        self._names: dict[str, str] = {}

    def portable(self, query: str) -> str:
        query = without_parameters(query, self._client.parameters)
        tokens = tokenize(query) if f".{SCHEMA}." in query else []
        for at in reversed(range(len(tokens) - 4)):
            if [token.text for token in tokens[at + 1 : at + 4]] == [".", SCHEMA, "."]:
                begin, end = tokens[at].start, tokens[at + 4].end
                query = query[:begin] + self._step_for(query[begin:end]) + query[end:]
        return query

    def _step_for(self, table: str) -> str:
        if table not in self._names:
            self._names[table] = f"_catalog_{len(self._names)}"
            self.tables[self._names[table]] = self._client.read(f"FROM {table}", carried)
        return self._names[table]
