CREATE OR REPLACE TEMP MACRO dmql(statement) AS TABLE
FROM query(dbmine_compile(coalesce(statement, '')));

-- What the macro of a model that scores in a kernel calls. Where it is missing, its name says why.
CREATE OR REPLACE TEMP MACRO this_model_needs_dbmine_installed(statement) AS dbmine_compile(statement);
