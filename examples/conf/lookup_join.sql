-- Looks made-up orders' customers up in ClickHouse. It needs:
--   CREATE TABLE shop.customers (id Int32, name String, tier String) ENGINE = MergeTree() ORDER BY id

CREATE TABLE orders (
  id BIGINT,
  customer_id INT,
  proc_time AS PROCTIME()
) WITH (
  'connector' = 'datagen',
  'number-of-rows' = '10',
  'fields.id.kind' = 'sequence',
  'fields.id.start' = '1',
  'fields.id.end' = '10',
  'fields.customer_id.min' = '1',
  'fields.customer_id.max' = '3'
);

CREATE TABLE customers (id INT, name STRING, tier STRING) WITH (
  'connector' = 'clickhouse-x',
  'url' = 'jdbc:clickhouse://localhost:8123/shop',
  'table-name' = 'customers',
  'username' = 'nexus',
  'password' = 'nexus-password',
  'lookup.cache-type' = 'lru'
);

CREATE TABLE report (id BIGINT, customer STRING) WITH ('connector' = 'print');

INSERT INTO report
SELECT o.id, c.name
FROM orders o
LEFT JOIN customers FOR SYSTEM_TIME AS OF o.proc_time AS c ON o.customer_id = c.id;
