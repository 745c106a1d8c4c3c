{{ config(materialized='table') }}

SELECT * FROM dmql($$FIND CHARACTERISTICS RELATED TO store FROM {{ ref('store_itemsets') }} ANALYZE max(support)$$)
