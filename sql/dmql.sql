CREATE OR REPLACE TEMP MACRO dmql(statement) AS TABLE
FROM query(dbmine_compile(coalesce(statement, '')));
