{{ config(materialized='table', indexes=[{'columns': ['customer'], 'unique': true}], grants={'select': ['analyst']}) }}
select customer, count(*) as orders, sum(amount) as total, avg(id) as mean_id, max(placed) - min(placed) as span
from {{ ref('paid') }}
group by customer
