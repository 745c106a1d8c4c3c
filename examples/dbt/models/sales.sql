{{ config(materialized='table') }}

SELECT * FROM read_csv('{{ var("sales_file") }}')
