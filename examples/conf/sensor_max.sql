-- The running maximum of each sensor, in degrees Celsius. A line is printed whenever one rises.

CREATE TABLE readings (
  sensor INT,
  fahrenheit DOUBLE
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '20',
  'fields.sensor.min' = '1',
  'fields.sensor.max' = '3',
  'fields.fahrenheit.min' = '40',
  'fields.fahrenheit.max' = '100'
);

CREATE TABLE report WITH ('connector' = 'print');

INSERT INTO report
SELECT sensor, ROUND(MAX((fahrenheit - 32) * 5 / 9), 1) AS celsius
FROM readings
GROUP BY sensor;
