{{ config(materialized='materialized_view') }}
select placed::date as day, sum(amount) as total from {{ ref('appended') }} group by 1
