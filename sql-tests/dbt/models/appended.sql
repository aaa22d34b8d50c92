{{ config(materialized='incremental', incremental_strategy='append') }}
select * from {{ ref('orders') }}
{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}
