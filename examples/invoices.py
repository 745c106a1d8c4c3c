"""From a year of invoice lines to rules that a shop can act on, and to next-item suggestions.

    python examples/invoices.py online_retail.parquet

The file is UCI's Online Retail data set (Chen, Sain and Guo 2012). Its last two months are held back to test on.
"""

import sys

import dbmine

SETTINGS = ("count 20, confidence 0.1, max_length 2", "support 1%, confidence 0.5")


def load(path):
    db = dbmine.connect()
    db.sql(
        """
        -- Returns are no purchases, and codes such as POST are no products.
        CREATE TABLE lines AS
        SELECT InvoiceNo AS invoice, UnitPrice AS price,
               mode(trim(Description) ORDER BY Description) OVER (PARTITION BY StockCode) AS product,
               InvoiceDate > max(InvoiceDate) OVER () - INTERVAL 2 MONTH AS is_recent
        FROM read_parquet(?)
        WHERE Quantity > 0 AND UnitPrice > 0 AND regexp_matches(StockCode, '^[0-9]');

        CREATE VIEW earlier AS FROM lines WHERE NOT is_recent;
        CREATE VIEW recent AS FROM lines WHERE is_recent;

        -- One product of each recent invoice is hidden, for the suggestions to find.
        CREATE TABLE held_out AS
        SELECT *, row_number() OVER (PARTITION BY invoice ORDER BY md5(invoice || product)) = 1 AS is_hidden
        FROM (SELECT DISTINCT invoice, product FROM recent)
        QUALIFY count(*) OVER (PARTITION BY invoice) > 1;

        CREATE VIEW carts AS FROM held_out WHERE NOT is_hidden
        """,
        [str(path)],
    )
    return db


def shortlist(db):
    """Offers worth making: no chance finding or restatement, for a product of some price, and still true later."""
    return db.sql("""
        FIND ASSOCIATION RULES AS offers RELATED TO product PER invoice FROM earlier
        WITH support 1%, confidence 0.5, max_consequent 1, redundant false, mirrors false, significance 0.01
        SUCH THAT lowest(median(price), consequent) >= 3
        ANALYZE leverage;

        SELECT antecedent, consequent, round(offers.confidence, 2) AS confidence, round(later.confidence, 2) AS later
        FROM offers
        JOIN recount_rules('offers', 'recent', per := 'invoice', item := 'product') later USING (antecedent, consequent)
        WHERE later.confidence >= 0.5 AND later.count >= 20
        QUALIFY row_number() OVER (PARTITION BY consequent ORDER BY leverage DESC, antecedent) = 1
        ORDER BY leverage DESC
        LIMIT 10
    """)


def hit_rate(db, settings):
    """How often the rules put the hidden product among five suggestions."""
    db.sql(f"FIND ASSOCIATION RULES AS rules RELATED TO product PER invoice FROM earlier WITH {settings}")
    return db.sql("""
        SELECT count(s.item) / count(*)
        FROM held_out h
        LEFT JOIN suggest_items('rules', 'carts', per := 'invoice', item := 'product', top := 5) s
            ON s.basket = h.invoice AND s.item = h.product AND NOT s.is_fallback
        WHERE h.is_hidden
    """).fetchall()[0][0]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with load(sys.argv[1]) as db:
        shortlist(db).show(max_width=160, max_col_width=70)
        for settings in SETTINGS:
            print(
                f"WITH {settings}: the hidden product is in the top five for {hit_rate(db, settings):.0%} of invoices"
            )
