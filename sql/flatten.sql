-- Rules for tools that know no lists. A side is a list of items, or of events that are lists of items.

CREATE OR REPLACE TEMP MACRO side_text(side) AS
array_to_string([CASE WHEN typeof(_each) LIKE '%[]' THEN array_to_string(try_cast(_each::VARCHAR AS VARCHAR[]), ', ') ELSE _each::VARCHAR END FOR _each IN side],
                CASE WHEN typeof(side) LIKE '%[][]' THEN ' > ' ELSE ', ' END);

-- Each takes the name of a table or view of rules. `rule_id` numbers its rows from 1, and joins the two.
CREATE OR REPLACE TEMP MACRO flat_rules(rules) AS TABLE
SELECT row_number() OVER () AS rule_id, side_text(r.antecedent) || ' => ' || side_text(r.consequent) AS rule,
       r.* REPLACE (side_text(r.antecedent) AS antecedent, side_text(r.consequent) AS consequent)
FROM query_table(rules) r;

CREATE OR REPLACE TEMP MACRO rule_items(rules) AS TABLE
SELECT rule_id, side, position, unnest([member], recursive := true) AS item
FROM (
    SELECT rule_id, side, generate_subscripts(members, 1) AS position, unnest(members) AS member
    FROM (
        SELECT rule_id, unnest(['antecedent', 'consequent']) AS side, unnest([antecedent, consequent]) AS members
        FROM (SELECT row_number() OVER () AS rule_id, antecedent, consequent FROM query_table(rules))
    )
);
