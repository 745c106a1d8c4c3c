{{ config(materialized='view') }}

SELECT * FROM dmql($$
    FIND ITEMSETS RELATED TO product PER order_id FOR EACH store FROM {{ ref('sales') }} WITH support 5%
$$)
