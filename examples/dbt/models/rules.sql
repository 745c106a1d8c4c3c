{{ config(materialized='table') }}

SELECT * FROM dmql($$
    FIND ASSOCIATION RULES RELATED TO product PER order_id FROM {{ ref('sales') }} WITH support 2%, confidence 0.6
$$)
