shop:
  target: test
  outputs:
    test:
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('DBT_PORT') | int }}"
      dbname: "{{ env_var('DBT_DATABASE') }}"
      user: ana
      password: "{{ env_var('DBT_PASSWORD') }}"
      schema: shop
