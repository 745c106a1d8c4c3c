-- A file with one basket on each line, as one list column, `items`.
-- Items are trimmed and may be in double quotes. A line with no item is no basket.
-- With no separator given it is a comma, and a file that seems to have another is refused.
CREATE OR REPLACE TEMP MACRO read_baskets(path, separator := NULL, skip := NULL, encoding := 'utf-8') AS TABLE
WITH lines AS MATERIALIZED (
    -- Neither a spreadsheet's note of its separator, nor a code fence, nor a row of totals is a basket.
    SELECT if(regexp_full_match(line, 'sep=.|```\w*|(?i)\W*(grand )?totals?[:",;|\t][\W\d]*\d\W*'), NULL, line) AS line
    FROM read_csv(
        path, columns := {'line': 'VARCHAR'}, header := false, skip := coalesce(skip, 0), encoding := encoding,
        delim := '', quote := '', escape := '', auto_detect := false, strict_mode := false
    )
),
first_items AS (
    SELECT place, line, count(*) OVER (PARTITION BY item) AS times FROM (
        SELECT *, trim(unnest(string_split(line, replace(coalesce(separator, ','), '\t', chr(9)))), ' "') AS item
        FROM (SELECT row_number() OVER () AS place, line FROM (FROM lines WHERE skip IS NULL LIMIT 500))
    )
    WHERE item <> ''
),
-- The first lines are no baskets if they alone have only items that come nowhere else.
title AS (
    SELECT max(place) AS place, arg_max(line, place) AS heading FROM (
        SELECT place, line, max(times) AS times, count(*) OVER () AS total, row_number() OVER (ORDER BY place ASC) AS nth
        FROM first_items GROUP BY place, line
    )
    WHERE times = 1 AND total >= 20
    HAVING max(nth) = count(*) AND count(*) <= 5
),
misread AS (
    SELECT count(*) FILTER (contains(line, ',')) AS split, CASE
        WHEN separator IS NOT NULL THEN NULL
        WHEN count(*) FILTER (contains(line, chr(9))) > split THEN '\t'
        WHEN count(*) FILTER (contains(line, ';')) > split THEN ';'
        WHEN count(*) FILTER (contains(line, '|')) > split THEN '|'
        WHEN split = 0 AND 2 * count(*) FILTER (contains(line, ' ')) > count(line) THEN ' '
    END AS likely
    FROM lines
),
fields AS (
    SELECT replace(coalesce(separator, ','), '\t', chr(9)) AS mark, CASE
        WHEN mark = '' THEN error('read_baskets: the separator is empty')
        WHEN contains(line, '"') THEN list_transform(
            regexp_extract_all(line || mark, '(?s)( *"(?:[^"]|"")*" *?|.*?)' || regexp_escape(mark), 1),
            lambda field: CASE
                WHEN regexp_full_match(field, ' *"(?:[^"]|"")*" *') THEN replace(trim(field)[2:-2], '""', '"')
                WHEN regexp_full_match(field, ' *"(?:[^"]|"")*')
                    THEN error('read_baskets: a quote is never closed in the line ' || line)
                ELSE field
            END
        )
        ELSE string_split(line, mark)
    END AS fields
    FROM lines
    WHERE (
        SELECT CASE WHEN likely IS NOT NULL THEN error(format(
            'read_baskets: more lines hold ''{0}'' than '',''. Write separator := ''{0}'', or '','' if that is right', likely
        )) WHEN place IS NOT NULL THEN error(format(
            'read_baskets: line {0}, ''{1}'', looks like a title or a heading. Write skip := {0}, or 0 if it is a basket',
            place, left(heading, 60)
        )) ELSE true END
        FROM misread LEFT JOIN title ON true
    )
)
SELECT list_filter(
    list_transform(fields, lambda field: trim(field, ' ' || chr(9) || chr(13) || chr(160))),
    lambda item: item <> ''
) AS items
FROM fields
WHERE len(items) > 0;
