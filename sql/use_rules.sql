-- Using a table of rules on other baskets. Both macros take the names of two tables or views: the rules, and rows of
-- a basket and an item, whose columns `per` and `item` name.

-- The best `top` next items for each basket: by the confidence of the best rule that fits, and then popular items.
-- An item's popularity is what the rules tell of its support; those that no rule has come last, by the baskets.
-- A step that is read by its name in quotes is one for which APPLY MODEL may put a query of its own.
CREATE OR REPLACE TEMP MACRO suggest_items(rules, baskets, per := 'basket', item := 'item', top := 5) AS TABLE
WITH _given_rules AS MATERIALIZED (
    SELECT row_number() OVER () AS _rule, antecedent, consequent, support, confidence, lift FROM query_table(rules)
),
_entries AS MATERIALIZED (
    SELECT DISTINCT struct_extract(_row, per) AS _basket, struct_extract(_row, item) AS _item
    FROM query_table(baskets) _row
    WHERE _basket IS NOT NULL
),
_fitting AS (
    SELECT _basket, _rule
    FROM (SELECT _rule, len(antecedent) AS needed, unnest(antecedent) AS _item FROM _given_rules)
    JOIN _entries USING (_item)
    GROUP BY _basket, _rule, needed
    HAVING count(*) = needed
),
_ranked_rules AS MATERIALIZED (
    SELECT *, row_number() OVER (
        ORDER BY confidence DESC, len(consequent) ASC, lift DESC, support DESC, len(antecedent) ASC, antecedent ASC, consequent ASC
    ) AS place
    FROM _given_rules
),
_by_rule AS (
    SELECT _basket, _item, min(place) AS place
    FROM _fitting JOIN (SELECT _rule, place, unnest(consequent) AS _item FROM _ranked_rules) USING (_rule)
    GROUP BY _basket, _item
),
_uses AS (SELECT _item, count(*) AS uses FROM _entries WHERE _item IS NOT NULL GROUP BY _item),
_shares AS (
    SELECT _item, max(share) AS score, sum(uses) AS uses, true AS is_fallback
    FROM (
        SELECT unnest(consequent) AS _item, confidence / lift AS share, 0 AS uses FROM _given_rules
        UNION ALL SELECT unnest(antecedent), support / confidence, 0 FROM _given_rules
        UNION ALL SELECT _item, NULL, uses FROM "_uses"
    )
    GROUP BY _item
),
_popular AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY round(score, 12) DESC NULLS LAST, uses DESC, _item ASC) AS place FROM "_shares"
),
_candidates AS (
    SELECT _basket, _item, confidence AS score, false AS is_fallback, place, antecedent, consequent
    FROM _by_rule JOIN _ranked_rules USING (place)
    UNION ALL
    SELECT _basket, _item, score, true, place, NULL, NULL
    FROM (
        SELECT _basket, unnest(generate_series(1, least(count(*) + top, (SELECT count(*) FROM _popular)))) AS place
        FROM _entries GROUP BY _basket
    )
    JOIN _popular USING (place)
    ANTI JOIN _by_rule USING (_basket, _item)
)
SELECT _basket AS "basket", _item AS "item", score,
       row_number() OVER (PARTITION BY _basket ORDER BY is_fallback ASC, place ASC, _item ASC) AS rank,
       is_fallback, antecedent, consequent
FROM "_candidates" ANTI JOIN _entries USING (_basket, _item)
QUALIFY rank <= top
ORDER BY _basket ASC, rank ASC;

-- Each rule with its measures on these baskets, in the rules' order.
CREATE OR REPLACE TEMP MACRO recount_rules(rules, baskets, per := 'basket', item := 'item') AS TABLE
WITH _given_rules AS MATERIALIZED (
    SELECT row_number() OVER () AS _rule, antecedent, consequent, list_sort(antecedent || consequent) AS itemset
    FROM query_table(rules)
),
_entries AS MATERIALIZED (
    SELECT DISTINCT struct_extract(_row, per) AS _basket, struct_extract(_row, item) AS _item
    FROM query_table(baskets) _row
    WHERE _basket IS NOT NULL
),
_sets AS MATERIALIZED (
    SELECT row_number() OVER () AS _set, items
    FROM (SELECT DISTINCT unnest([antecedent, consequent, itemset]) AS items FROM _given_rules)
),
_counts AS MATERIALIZED (
    SELECT items, count(_basket) AS hits
    FROM _sets LEFT JOIN (
        SELECT _set, _basket
        FROM (SELECT _set, len(items) AS needed, unnest(items) AS _item FROM _sets) JOIN _entries USING (_item)
        GROUP BY _set, _basket, needed
        HAVING count(*) = needed
    ) USING (_set)
    GROUP BY items
)
SELECT antecedent, consequent,
       rule_support(n_both, n_left, n_right, n) AS support,
       rule_confidence(n_both, n_left, n_right, n) AS confidence,
       rule_lift(n_both, n_left, n_right, n) AS lift,
       n_both AS count, n_left, n_right, n
FROM (
    SELECT _rule, antecedent, consequent, b.hits AS n_both, l.hits AS n_left, r.hits AS n_right,
           (SELECT count(DISTINCT _basket) FROM _entries) AS n
    FROM _given_rules
    JOIN _counts b ON b.items = itemset
    JOIN _counts l ON l.items = antecedent
    JOIN _counts r ON r.items = consequent
)
ORDER BY _rule ASC;
