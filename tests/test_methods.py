"""Methods against independent answers."""

import numpy as np
import pytest
from random_tables import find, mixed
from scipy import stats
from sklearn import linear_model, neighbors, neural_network, svm
from sklearn.naive_bayes import CategoricalNB

import dbmine


@pytest.fixture
def table(db):
    """`t`, with its attributes as they are and standardized, and its targets."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4)) * [1, 10, 0.01, 3] + [0, 50, 0, -7]
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    amount = z[:, 0] - z[:, 1] / 2 + z[:, 2] ** 2 / 3 + rng.normal(size=300)
    targets = {"amount": amount, "two": amount > 0, "three": np.digitize(amount, [-0.5, 1])}
    db.connection.register("made", {**{name: x[:, at].copy() for at, name in enumerate("abcd")}, **targets})
    db.sql("CREATE TABLE t AS FROM made")
    return x, z, targets


def learnt(db, target, method):
    db.sql(f"CREATE OR REPLACE MODEL m AS {find(target, method, related='a, b, c, d')}")
    return db.sql("DESCRIBE MODEL m").fetchnumpy(), db.sql("APPLY MODEL m TO t").fetchnumpy()


def test_least_squares_and_its_tests(db, table):
    x, _, targets = table
    design = np.column_stack([np.ones(300), x])
    coefficients, [squares], *_ = np.linalg.lstsq(design, targets["amount"])
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / 295)
    terms, rows = learnt(db, "amount", "linear")
    assert np.allclose([terms["coefficient"], terms["std_error"]], [coefficients, errors], rtol=1e-9)
    assert np.allclose(terms["p_value"], 2 * stats.t.sf(abs(coefficients / errors), 295), rtol=1e-7, atol=0)
    assert np.allclose(rows["prediction"], design @ coefficients)


def test_longley_to_nists_certified_digits(db):
    """NIST's Statistical Reference Datasets: a table that is nearly collinear."""
    rows = """(60323, 83.0, 234289, 2356, 1590, 107608, 1947), (61122, 88.5, 259426, 2325, 1456, 108632, 1948),
        (60171, 88.2, 258054, 3682, 1616, 109773, 1949), (61187, 89.5, 284599, 3351, 1650, 110929, 1950),
        (63221, 96.2, 328975, 2099, 3099, 112075, 1951), (63639, 98.1, 346999, 1932, 3594, 113270, 1952),
        (64989, 99.0, 365385, 1870, 3547, 115094, 1953), (63761, 100.0, 363112, 3578, 3350, 116219, 1954),
        (66019, 101.2, 397469, 2904, 3048, 117388, 1955), (67857, 104.6, 419180, 2822, 2857, 118734, 1956),
        (68169, 108.4, 442769, 2936, 2798, 120445, 1957), (66513, 110.8, 444546, 4681, 2637, 121950, 1958),
        (68655, 112.6, 482704, 3813, 2552, 123366, 1959), (69564, 114.2, 502601, 3931, 2514, 125368, 1960),
        (69331, 115.7, 518173, 4806, 2572, 127852, 1961), (70551, 116.9, 554894, 4007, 2827, 130081, 1962)"""
    terms = db.sql(f"FIND REGRESSION ACCORDING TO col0 FROM (VALUES {rows}) USING linear").fetchall()
    assert terms[0][1:3] == pytest.approx((-3482258.63459582, 890420.383607373), rel=1e-9)
    assert terms[6][1:3] == pytest.approx((1829.15146461355, 455.478499142212), rel=1e-9)


@pytest.mark.parametrize(
    ("method", "peer"),
    [
        ("ridge WITH penalty 30", linear_model.Ridge(30)),
        ("lasso WITH penalty 0.15", linear_model.Lasso(0.15, tol=1e-12)),
        ("knn WITH neighbors 7", neighbors.KNeighborsRegressor(7)),
    ],
)
def test_regressions(db, table, method, peer):
    _, z, targets = table
    assert np.allclose(learnt(db, "amount", method)[1]["prediction"], peer.fit(z, targets["amount"]).predict(z))


def test_the_lasso_drops_what_does_not_matter(db, table):
    assert (learnt(db, "amount", "lasso")[0]["coefficient"] != 0).tolist() == [True, True, True, False, False]


def test_logistic_regression_and_its_errors(db, table):
    x, _, targets = table
    design, weights = np.column_stack([np.ones(300), x]), np.zeros(5)
    for _ in range(20):
        shares = 1 / (1 + np.exp(-design @ weights))
        inverse = np.linalg.inv(design.T @ (design * (shares * (1 - shares))[:, None]))
        weights += inverse @ design.T @ (targets["two"] - shares)
    terms, rows = learnt(db, "two", "logistic WITH penalty 0")
    assert np.allclose([terms["coefficient"], terms["std_error"]], [weights, np.sqrt(np.diag(inverse))], rtol=1e-6)
    assert np.allclose(rows["probability"], shares)


@pytest.mark.parametrize(
    ("target", "method", "peer"),
    [
        ("three", "logistic", linear_model.LogisticRegression(tol=1e-10)),
        ("three", "knn WITH neighbors 9", neighbors.KNeighborsClassifier(9)),
        ("two", "svm", svm.LinearSVC()),
        ("three", "svm WITH penalty 10", svm.LinearSVC(C=0.1)),
        ("two", "svm WITH kernel rbf", svm.SVC()),
        ("two", "svm WITH kernel polynomial, degree 2", svm.SVC(kernel="poly", degree=2, coef0=1)),
    ],
)
def test_classifiers(db, table, target, method, peer):
    _, z, targets = table
    rows = learnt(db, target, method)[1]
    assert (rows["prediction"] == peer.fit(z, targets[target]).predict(z)).all()
    assert "svm" in method or np.allclose(rows["probability"], peer.predict_proba(z).max(axis=1), atol=1e-5)


@pytest.mark.parametrize("target", ["two", "three", "amount"])
def test_a_network_in_sql_is_the_network_that_was_fitted(db, table, monkeypatch, target):
    _, z, targets = table
    kind, fitted = neural_network.MLPRegressor if target == "amount" else neural_network.MLPClassifier, []
    fit = kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, *given, **named: fitted.append(fit(self, *given, **named)))
    rows, y = learnt(db, target, "neural_network")[1], targets[target]
    if target == "amount":
        assert np.allclose(rows["prediction"], fitted[0].predict(z) * y.std() + y.mean())
    else:
        shares = fitted[0].predict_proba(z)
        assert np.allclose(rows["probability"], shares[:, 1] if target == "two" else shares.max(axis=1))


@pytest.mark.parametrize("target", ["two", "three"])
def test_naive_bayes_on_categories(db, table, target):
    _, z, targets = table
    codes = np.digitize(z, [-1, 0, 1])
    db.connection.register("codes", {**{name: codes[:, at].copy() for at, name in enumerate("abcd")}, **targets})
    db.sql("CREATE OR REPLACE TABLE t AS SELECT 'v' || COLUMNS('^.$'), two, three FROM codes")
    shares = CategoricalNB(alpha=0.5).fit(codes, targets[target]).predict_proba(codes)
    ours = learnt(db, target, "naive_bayes WITH smoothing 0.5")[1]["probability"]
    assert np.allclose(ours, shares[:, 1] if target == "two" else shares.max(axis=1))


@pytest.mark.parametrize("target", ["two", "three"])
def test_a_rule_list_says_what_it_does(db, target):
    db.sql(f"CREATE TABLE t AS {mixed(800)}; CREATE MODEL m AS {find(target, 'associative')}")
    rules = db.sql("DESCRIBE MODEL m").fetchall()
    rule = f"CASE {' '.join(f'WHEN {each[0]} THEN {each[4]}' for each in rules)} END"
    found = db.sql(
        f"SELECT list(DISTINCT prediction), avg(({target} = prediction)::INT), count(*), {rule} FROM apply_m('t') GROUP BY 4 ORDER BY 4"
    )
    assert found.fetchall() == [([each[1]], pytest.approx(each[2]), *each[3:]) for each in rules]
    assert len(rules) > 5


@pytest.mark.parametrize(
    ("target", "method"),
    [
        ("three", "tree"),
        ("amount", "tree"),
        ("two", "naive_bayes"),
        ("two", "logistic"),
        ("amount", "linear"),
        ("two", "associative"),
    ],
)
def test_a_whole_weight_is_so_many_copies(db, target, method):
    db.sql(
        f"CREATE TABLE t AS SELECT *, coalesce(n % 4, 1) AS w FROM ({mixed(60)}); CREATE TABLE copies AS SELECT t.* FROM t, range(w)"
    )
    weighted, copied = (
        db.sql(statement).fetchall()
        for statement in (f"{find(target, method)} WEIGHTED BY w", find(target, method, "copies"))
    )
    assert weighted == [tuple(pytest.approx(cell) for cell in row) for row in copied]


def test_the_scale_of_other_weights_does_not_matter(db):
    db.sql(f"CREATE TABLE t AS {mixed(300)}")
    small, large = (db.sql(f"{find('two', 'tree')} WEIGHTED BY amount * {scale}").fetchall() for scale in (1e-6, 1e4))
    assert small == [pytest.approx(row) for row in large]
    assert len(small) > 1


def test_self_training_follows_the_unlabelled_rows(db):
    """Two lines of points, each labelled at one end only."""
    db.sql("""
        CREATE TABLE t AS SELECT i AS x, 6 * line AS y, line, CASE WHEN abs(i - 30 * line) < 3 THEN line END AS label
        FROM range(31) a(i), range(2) b(line)
    """)
    errors = []
    for setting in ("false", "true"):
        statement = f"FIND CLASSIFICATION ACCORDING TO label RELATED TO x, y FROM t USING logistic WITH self_training {setting}, penalty 0.01"
        db.sql(f"CREATE OR REPLACE MODEL m AS {statement}")
        errors += db.sql("SELECT avg(abs(probability - line)) FROM apply_m('t')").fetchall()[0]
    assert errors[1] < errors[0] / 2


def test_all_tied_neighbours_vote(db):
    db.sql(
        "CREATE TABLE t AS SELECT i % 2 * 2 AS x, i % 20 < 3 AS y FROM range(200) r(i); CREATE TABLE new AS FROM range(3) r(x)"
    )
    db.sql("CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO y FROM t USING knn")
    assert db.sql("SELECT probability FROM apply_m('new')").fetchall() == [(0.2,), (0.15,), (0.1,)]


def test_a_nearly_exact_fit_keeps_its_errors(db):
    db.sql("CREATE TABLE t AS SELECT sin(i) AS a, cos(i * i) / 100 AS noise FROM range(300) r(i)")
    errors = [
        db.sql(f"FIND REGRESSION ACCORDING TO {slope} * a + noise RELATED TO a FROM t USING linear").fetchall()[1][2]
        for slope in (1, 1e7)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=1e-3)


@pytest.fixture
def indicators(db):
    """`t` has a number and two attributes of many categories, one with NULLs. Gives the terms' names and columns."""
    rng = np.random.default_rng(0)
    x, town, job, w = (
        rng.normal(size=900),
        rng.integers(20, size=900),
        rng.integers(60, size=900),
        rng.integers(1, 4, 900),
    )
    amount = x + np.sin(town) + job % 3 + rng.normal(size=900)
    db.connection.register("made", {"x": x, "town": town, "job": job, "w": w, "amount": amount})
    db.sql("""
        CREATE TABLE t AS SELECT x AS a, 't' || nullif(town, 0) AS b, 'j' || job AS c, x * x AS d, w, amount,
                                 amount > 1 AS two, (amount > 0)::INTEGER + (amount > 2)::INTEGER AS three FROM made
    """)

    def columns(terms):
        selected = ", ".join(f"coalesce({term}, false)::DOUBLE" if " " in term else term for term in terms[1:])
        return np.array(db.sql(f"SELECT 1, {selected} FROM t").fetchall())

    return columns, w, amount


def test_weighted_least_squares_on_many_categories(db, indicators):
    columns, w, amount = indicators
    terms, rows = learnt(db, "amount", "linear WEIGHTED BY w")
    design = columns(terms["term"])
    inverse = np.linalg.inv(design.T @ (design * w[:, None]))
    coefficients = inverse @ design.T @ (w * amount)
    variance = w @ (amount - design @ coefficients) ** 2 / (w.sum() - len(inverse))
    assert np.allclose([terms["coefficient"], terms["std_error"]], [coefficients, np.sqrt(np.diag(inverse) * variance)])
    assert np.allclose(rows["prediction"], design @ coefficients)


def test_a_category_that_others_determine_is_dropped(db, indicators):
    with pytest.warns(dbmine.Notice, match="coefficient 0: if.* = 'y'"):
        found = db.sql(
            "FIND REGRESSION ACCORDING TO amount RELATED TO c, if(c < 'j2', 'y', 'n') AS e FROM t USING linear"
        ).fetchall()
    without = db.sql("FIND REGRESSION ACCORDING TO amount RELATED TO c FROM t USING linear").fetchall()
    assert found[:-1] == [pytest.approx(row) for row in without]


def test_classes_on_many_categories(db, indicators):
    columns, _, amount = indicators
    terms, rows = learnt(db, "three", "logistic")
    design = columns(terms["term"][: len(terms["term"]) // 3])[:, 1:]
    design[:, :2] = stats.zscore(design[:, :2])
    peer = linear_model.LogisticRegression(solver="newton-cg", tol=1e-9).fit(design, np.digitize(amount, [0, 2]))
    assert np.allclose(rows["probability"], peer.predict_proba(design).max(axis=1), atol=1e-5)


def test_a_network_goes_on_learning_a_rare_class_while_accuracy_stands_still(db, monkeypatch):
    monkeypatch.setattr("dbmine.learners.prediction.estimators._EARLY_STOPPING_ROWS", 2000)
    db.sql("CREATE TABLE t AS SELECT sin(i) AS a, a > 0.7 AND i % 5 = 0 AS y FROM range(3000) r(i)")
    db.sql("CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO y FROM t USING neural_network WITH epochs 40")
    [(_, loss, baseline)] = db.sql("EVALUATE MODEL m ON t SUCH THAT metric = 'log_loss'").fetchall()
    assert loss < 0.75 * baseline


def test_a_network_holds_out_no_kind_of_row_wholly(db, monkeypatch):
    monkeypatch.setattr("dbmine.learners.prediction.estimators._EARLY_STOPPING_ROWS", 2000)
    db.sql("CREATE TABLE t AS SELECT 'c' || i % 30 AS c, i % 2 = 0 AS y FROM range(3000) r(i)")
    db.sql("CREATE MODEL m AS FIND CLASSIFICATION ACCORDING TO y FROM t USING neural_network WITH epochs 20")
    assert db.sql("SELECT max(abs(probability - y::INTEGER)) FROM (APPLY MODEL m TO t)").fetchall()[0][0] < 0.2
