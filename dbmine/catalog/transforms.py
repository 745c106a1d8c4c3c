"""A stored transform, as a query on new rows."""

from dbmine.catalog.reading import Model
from dbmine.prepare.transforms import Output, transformed
from dbmine.quoting import literal, name


def applied(model: Model, rows: str, fit: str) -> str:
    """`fit` is a query for the model's result, which has what was fitted."""
    outputs = [Output(each["name"], each["source"], each["kind"]) for each in model.columns if each["role"] == "output"]
    keys = {
        name(each["name"]): f"try_cast({each['source']} AS {each['kind']})"
        for each in model.columns
        if each["role"] == "group"
    }
    unknown = literal(f"The model {model.place.model} has no such FOR EACH group as a row is in.")
    return transformed(rows, fit, outputs, keys, f"error({unknown})")
