-- What the examples expect in ClickHouse. scripts/servers runs it.
CREATE DATABASE shop;
CREATE TABLE shop.customers (id Int32, name String, tier String) ENGINE = MergeTree() ORDER BY id;
INSERT INTO shop.customers VALUES (1, 'North Store', 'gold'), (2, 'South Store', 'silver'), (3, 'West Store', 'gold');
