"""Each method beside its scikit-learn counterpart, with default settings and on the same folds."""

import warnings

import numpy as np
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dbmine

FOLDS = 5
CLASSIFIERS = {
    "tree": tree.DecisionTreeClassifier(random_state=0),
    "bagging": ensemble.BaggingClassifier(n_estimators=100, random_state=0),
    "forest": ensemble.RandomForestClassifier(random_state=0),
    "boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
    "adaboost": ensemble.AdaBoostClassifier(random_state=0),
    "naive_bayes": naive_bayes.GaussianNB(),
    "knn": neighbors.KNeighborsClassifier(),
    "logistic": linear_model.LogisticRegression(max_iter=1000),
    "svm": svm.LinearSVC(),
    "svm WITH kernel rbf": svm.SVC(),
    "neural_network": neural_network.MLPClassifier(random_state=0),
}
REGRESSORS = {
    "tree": tree.DecisionTreeRegressor(random_state=0),
    "bagging": ensemble.BaggingRegressor(n_estimators=100, random_state=0),
    "forest": ensemble.RandomForestRegressor(random_state=0),
    "boosting": ensemble.HistGradientBoostingRegressor(random_state=0),
    "knn": neighbors.KNeighborsRegressor(),
    "linear": linear_model.LinearRegression(),
    "ridge": linear_model.Ridge(),
    "lasso": linear_model.LassoCV(),
    "neural_network": neural_network.MLPRegressor(random_state=0),
}
# Each table's target, whether that is a class, its columns, and how many times it is dealt into folds.
TABLES = {
    "german_credit.csv": ("class", True, "*", 2),
    "vote.csv": ("class", True, "*", 2),
    "titanic.csv": ("survived", True, "*", 2),
    "telco_churn.csv.gz": (
        "Churn",
        True,
        "* EXCLUDE customerID REPLACE (try_cast(TotalCharges AS DOUBLE) AS TotalCharges)",
        1,
    ),
    "wine_quality.csv.gz": ("quality", True, "*", 1),
    "auto_mpg.csv": ("mpg", False, "* EXCLUDE name", 3),
    "california_housing.csv.gz": (
        "median_house_value",
        False,
        "* REPLACE (median_house_value / 1e5 AS median_house_value)",
        1,
    ),
}


def rows(data, file, methods=None):
    """Each method's name, and the accuracy or R² of dbmine and of scikit-learn. Identical rows share a fold."""
    warnings.simplefilter("ignore")
    target, has_classes, columns, repeats = TABLES[file]
    db = dbmine.connect()
    db.sql("CREATE TABLE given AS FROM read_csv(?)", [str(data / "tables" / file)])
    db.sql(f"CREATE TABLE t AS SELECT {columns} FROM given")
    for method, peer in (CLASSIFIERS if has_classes else REGRESSORS).items():
        if methods and method not in methods:
            continue
        if method == "naive_bayes" and file == "vote.csv":  # on one-hot categories alone, this is the categorical one
            peer = naive_bayes.MultinomialNB()
        actual, ours, theirs = [], [], []
        for repeat, fold in np.ndindex(repeats, FOLDS):
            is_tested = f"md5_number(concat(t::VARCHAR, {repeat})) % {FOLDS} = {fold}"
            training, test = f"t WHERE NOT {is_tested}", f"t WHERE {is_tested}"
            knowledge = "CLASSIFICATION" if has_classes else "REGRESSION"
            db.sql(
                f"CREATE OR REPLACE MODEL m AS FIND {knowledge} ACCORDING TO {target} FROM {training} USING {method}"
            )
            ours += db.sql(f"APPLY MODEL m TO {test}").df()["prediction"].tolist()
            known, new = (_frame(db, rows) for rows in (training, test))
            fitted = make_pipeline(_preparation(), clone(peer)).fit(known.drop(columns=target), known[target])
            theirs += fitted.predict(new).tolist()
            actual += new[target].tolist()
        measure = accuracy_score if has_classes else r2_score
        yield method, measure(actual, ours), measure(actual, theirs)


def _frame(db, rows):
    frame = db.sql(f"FROM {rows}").df()
    return frame.astype({name: str for name, kind in frame.dtypes.items() if str(kind) == "boolean"})


def _preparation():
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
