-- The average of each sensor over every 15 seconds. A reading may come up to 2 seconds late.

CREATE TABLE readings (
  sensor INT,
  fahrenheit DOUBLE,
  measured AS CURRENT_TIMESTAMP,
  WATERMARK FOR measured AS measured - INTERVAL '2' SECOND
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
SELECT sensor, window_start, window_end, ROUND(AVG(fahrenheit), 1) AS average
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(measured), INTERVAL '15' SECOND))
GROUP BY sensor, window_start, window_end;
