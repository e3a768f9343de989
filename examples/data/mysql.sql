-- What the examples expect in MySQL. scripts/servers runs it.
CREATE DATABASE mall;
CREATE DATABASE report;
CREATE TABLE mall.goods (goodsId INT PRIMARY KEY, goodsName VARCHAR(100), goodsPrice DECIMAL(10, 2), goodsStock INT, goodsViews INT);
INSERT INTO mall.goods VALUES (1, 'Lamp', 39.90, 12, 340), (2, 'Desk', 249.00, 3, 95), (3, 'Chair', 89.50, 20, 210);
CREATE USER flink IDENTIFIED BY 'flink-password';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO flink;
GRANT SELECT ON mall.* TO flink;
GRANT ALL ON report.* TO flink;
