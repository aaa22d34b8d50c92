snapshots:
  - name: by_time
    relation: ref('orders')
    config: { schema: history, unique_key: id, strategy: timestamp, updated_at: placed }
  - name: by_check
    relation: ref('orders')
    config: { schema: history, unique_key: id, strategy: check, check_cols: all, hard_deletes: invalidate }
