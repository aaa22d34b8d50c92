{{ config(materialized='ephemeral') }}
select * from {{ ref('orders') }} where is_paid
