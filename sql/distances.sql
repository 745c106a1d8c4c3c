-- Distances between two lists or arrays of the same length.

CREATE OR REPLACE TEMP MACRO _paired(a, b) AS
CASE WHEN len(a) <> len(b) THEN error(format('A distance needs two lists of one length, not {} and {}.', len(a), len(b)))
     WHEN len(a) = len(b) THEN list_zip(a[:], b[:]) END;

-- Each difference, or NULL for all if one is missing.
CREATE OR REPLACE TEMP MACRO _gaps(a, b) AS
list_transform([list_transform(_paired(a, b), lambda _pair: abs(_pair[1]::DOUBLE - _pair[2]::DOUBLE))],
               lambda _all: CASE WHEN list_count(_all) = len(_all) THEN _all END)[1];

CREATE OR REPLACE TEMP MACRO minkowski_distance(a, b, p) AS
list_transform([_gaps(a, b)], lambda _own: list_max(_own) * pow(
    list_sum(list_transform(_own, lambda _gap: pow(_gap / greatest(list_max(_own), 1e-300), p))), 1 / p::DOUBLE))[1];

CREATE OR REPLACE TEMP MACRO euclidean_distance(a, b) AS sqrt(list_sum(list_transform(_gaps(a, b), lambda _gap: _gap * _gap)));

CREATE OR REPLACE TEMP MACRO manhattan_distance(a, b) AS list_sum(_gaps(a, b));

CREATE OR REPLACE TEMP MACRO supremum_distance(a, b) AS list_max(_gaps(a, b));

CREATE OR REPLACE TEMP MACRO cosine_distance(a, b) AS
CASE WHEN _gaps(a, b) IS NOT NULL THEN list_cosine_distance(a::DOUBLE[], b::DOUBLE[]) END;

-- `inverse` is the inverse of the covariance matrix, as a list of its rows.
CREATE OR REPLACE TEMP MACRO mahalanobis_distance(a, b, inverse) AS
CASE WHEN _gaps(a, b) IS NOT NULL THEN list_transform(
    [list_transform(_paired(a, b), lambda _pair: _pair[1]::DOUBLE - _pair[2]::DOUBLE)],
    lambda _step: sqrt(greatest(list_dot_product(_step, list_transform(inverse::DOUBLE[][], lambda _row: list_dot_product(_row, _step))), 0))
)[1] END;

-- The share of the places that differ.
CREATE OR REPLACE TEMP MACRO matching_distance(a, b) AS
list_avg(list_transform(_paired(a, b), lambda _pair: (_pair[1] IS DISTINCT FROM _pair[2])::INTEGER));

-- Between two sets, of any sizes; or between two lists of flags, which are the sets of their true places.
CREATE OR REPLACE TEMP MACRO jaccard_distance(a, b) AS
CASE WHEN typeof(a) LIKE 'BOOLEAN[%' THEN coalesce(
    list_avg(list_transform(_paired(a, b), lambda _pair: CASE WHEN 'true' IN (_pair[1]::VARCHAR, _pair[2]::VARCHAR)
        THEN (_pair[1] IS DISTINCT FROM _pair[2])::INTEGER END)), 0 * len(a) * len(b))
WHEN a IS NOT NULL AND b IS NOT NULL THEN
    coalesce(1 - len(list_intersect(a[:], b[:]))::DOUBLE / nullif(len(list_distinct(a[:] || b[:])), 0), 0) END;

-- The mean over numbers, each divided by its range, and categories. What either row lacks is left out.
CREATE OR REPLACE TEMP MACRO gower_distance(numbers_a, numbers_b, ranges, categories_a, categories_b) AS
list_avg(list_concat(
    list_transform(_paired(_paired(numbers_a, numbers_b), ranges),
                   lambda _pair: abs(_pair[1][1]::DOUBLE - _pair[1][2]::DOUBLE) / CASE WHEN _pair[2] > 0 THEN _pair[2] ELSE 1 END),
    list_transform(_paired(categories_a, categories_b), lambda _pair: (_pair[1] <> _pair[2])::DOUBLE)
));
