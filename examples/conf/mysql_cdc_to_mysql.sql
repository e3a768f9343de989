-- Keeps report.goods equal to mall.goods, in Flink's form of SQL.
create table `goods_input`(
  goodsId INT,
  goodsName VARCHAR,
  goodsPrice DECIMAL,
  goodsStock INT,
  goodsViews INT,
  PRIMARY KEY(goodsId) NOT ENFORCED
)WITH(
  'connector' = 'mysql-cdc',
  'hostname' = 'localhost',
  'port' = '3306',
  'username' = 'flink',
  'password' = 'flink-password',
  'database-name' ='mall',
  'table-name' = 'goods'
);

create table `goods_report`(
  goodsId INT,
  goodsName VARCHAR,
  goodsPrice DECIMAL,
  goodsStock INT,
  goodsViews INT,
  PRIMARY KEY(goodsId) NOT ENFORCED
)WITH(
  'connector' = 'jdbc',
  'url' = 'jdbc:mysql://localhost:3306/report?useSSL=false',
  'username' = 'flink',
  'password' = 'flink-password',
  'table-name' = 'goods'
);

insert into `goods_report` select * from `goods_input`;
