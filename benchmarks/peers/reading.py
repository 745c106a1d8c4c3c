"""How a peer gets the table `t`: by a query, as a frame, as a matrix or in bins."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing

SKLEARN = "scikit-learn"
_COMMONEST = 20  # categories that get an indicator


def least_count(rows):
    return max(3, rows // 2000)


def by_query(query):
    return "SQL", lambda db, rows: db.connection.sql(query.format(count=least_count(rows))).to_arrow_table()


def _frame(db):
    return db.connection.sql("FROM t").to_arrow_table().to_pandas(strings_to_categorical=True)


def matrix(frame):
    """Numbers are standardized, with the mean for NULL. Categories are indicators."""
    columns = []
    for _, column in frame.items():
        if column.dtype == "category":
            codes = column.cat.codes.to_numpy() + 1
            columns += [codes == code for code in np.argsort(-np.bincount(codes))[:_COMMONEST]]
        else:
            columns.append(((column - column.mean()) / column.std()).fillna(0).to_numpy())
    return np.array(columns, float).T


def sparse_matrix(frame):
    """With an indicator for every category, as dbmine's linear models and networks have."""
    codes = np.column_stack([column.cat.codes for _, column in frame.select_dtypes("category").items()])
    indicators = preprocessing.OneHotEncoder().fit_transform(codes)
    return sparse.hstack([matrix(frame.select_dtypes(exclude="category")), indicators], "csr")


def on_matrix(name, function):
    return name, lambda db, _: function(matrix(_frame(db)))


def on_frame(name, function):
    return name, lambda db, _: function(_frame(db))


def for_each_branch(name, function):
    return on_frame(name, lambda frame: [function(own) for _, own in frame.groupby(frame.pop("branch"), observed=True)])


def codes(frame, bins):
    """A row for each column, with numbers in bins of equal depth. NULL has a code of its own."""
    return np.array([_codes(column, bins) for _, column in frame.items()])


def _codes(column, bins):
    if column.dtype == "category":
        return column.cat.codes.to_numpy(np.int64) + 1
    if pd.api.types.is_bool_dtype(column):
        return column.to_numpy(np.int64)
    edges = np.nanquantile(column, np.arange(1, bins) / bins)
    return np.r_[edges, np.inf].searchsorted(column)
