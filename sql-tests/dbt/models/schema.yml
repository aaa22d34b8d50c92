models:
  - name: orders
    description: The latest state of each order
    config: { event_time: placed }
    columns:
      - name: id
        description: The shop's number
        data_tests: [unique, not_null]
  - name: revenue
    description: What each customer has paid
    columns:
      - name: customer
        data_tests:
          - relationships: { arguments: { to: "ref('orders')", field: customer } }
          - accepted_values: { arguments: { values: [Acme] }, config: { severity: warn, store_failures: true } }
  - name: contracted
    config:
      contract: { enforced: true }
    columns:
      - { name: id, data_type: integer, constraints: [{ type: primary_key }] }
      - { name: customer, data_type: text }
