select customer, total from {{ ref('revenue') }} order by total desc limit 1
