-- A file with one basket on each line, as one list column, `items`.
-- Items are trimmed and may be in double quotes. A line with no item is no basket.
-- With no separator given it is a comma, and a file that seems to have another is refused.
CREATE OR REPLACE TEMP MACRO read_baskets(path, separator := NULL, skip := 0, encoding := 'utf-8') AS TABLE
WITH lines AS MATERIALIZED (
    SELECT line
    FROM read_csv(
        path, columns := {'line': 'VARCHAR'}, header := false, skip := skip, encoding := encoding,
        delim := '', quote := '', escape := '', auto_detect := false, strict_mode := false
    )
    WHERE NOT regexp_full_match(line, 'sep=.')  -- how a spreadsheet notes its separator
),
misread AS (
    SELECT count(*) FILTER (contains(line, ',')) AS split, CASE
        WHEN separator IS NOT NULL THEN NULL
        WHEN count(*) FILTER (contains(line, chr(9))) > split THEN '\t'
        WHEN count(*) FILTER (contains(line, ';')) > split THEN ';'
        WHEN count(*) FILTER (contains(line, '|')) > split THEN '|'
        WHEN split = 0 AND 2 * count(*) FILTER (contains(line, ' ')) > count(*) THEN ' '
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
        SELECT CASE WHEN likely IS NULL THEN true ELSE error(format(
            'read_baskets: more lines hold ''{0}'' than '',''. Write separator := ''{0}'', or '','' if that is right', likely
        )) END
        FROM misread
    )
)
SELECT list_filter(
    list_transform(fields, lambda field: trim(field, ' ' || chr(9) || chr(13) || chr(160))),
    lambda item: item <> ''
) AS items
FROM fields
WHERE len(items) > 0;
