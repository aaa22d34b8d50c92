select distinct on (id) id, day, customer, amount::numeric as amount, placed, is_paid
from {{ ref('raw_orders') }}
where day <= {{ var('day') }}
order by id, day desc
