-- A file with one basket on each line, as one list column, `items`.
-- Items are trimmed and may be in double quotes. A line with no item is no basket.
CREATE OR REPLACE TEMP MACRO read_baskets(path, separator := ',', skip := 0, encoding := 'utf-8') AS TABLE
WITH lines AS MATERIALIZED (
    SELECT line
    FROM read_csv(
        path, columns := {'line': 'VARCHAR'}, header := false, skip := skip, encoding := encoding,
        delim := '', quote := '', escape := '', auto_detect := false, strict_mode := false
    )
    WHERE line IS NOT NULL
),
other_separators AS (
    SELECT CASE
        WHEN 2 * count(*) FILTER (contains(line, chr(9))) > count(*) THEN 'chr(9)'
        WHEN 2 * count(*) FILTER (contains(line, ';')) > count(*) THEN ''';'''
        WHEN 2 * count(*) FILTER (contains(line, '|')) > count(*) THEN '''|'''
        WHEN 2 * count(*) FILTER (contains(line, ',')) > count(*) THEN ''','''
        WHEN 2 * count(*) FILTER (regexp_matches(line, '^\s*\S+( +\S+)+\s*$')) > count(*) THEN ''' '''
    END AS likely
    FROM lines
    HAVING 2 * count(*) FILTER (contains(line, separator)) < count(*)
),
fields AS (
    SELECT CASE
        WHEN contains(line, '"') THEN list_transform(
            regexp_extract_all(
                line || separator,
                '(?s)(\s*"(?:[^"]|"")*"\s*?|.*?)' || regexp_escape(separator),
                1
            ),
            lambda field: CASE
                WHEN regexp_full_match(field, '\s*"(?:[^"]|"")*"\s*') THEN replace(trim(field, ' ' || chr(9))[2:-2], '""', '"')
                WHEN regexp_full_match(field, '\s*"(?:[^"]|"")*') THEN error('read_baskets: a quote is never closed in the line ' || line)
                ELSE field
            END
        )
        ELSE string_split(line, separator)
    END AS fields
    FROM lines
    WHERE (
        SELECT CASE WHEN max(likely) IS NULL THEN true ELSE error(
            'read_baskets: most lines have no ''' || separator || '''. Write separator := ' || max(likely)
        ) END
        FROM other_separators
    )
)
SELECT list_filter(
    list_transform(fields, lambda field: trim(field, ' ' || chr(9) || chr(13) || chr(160))),
    lambda item: item <> ''
) AS items
FROM fields
WHERE len(items) > 0;
