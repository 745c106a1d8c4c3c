{{ config(materialized='table') }}

SELECT * FROM closed_itemsets('{{ ref("sales") }}', item := 'product', per := 'order_id', support := 0.05)
