-- Generates ten orders and prints the large ones. It needs no server.
CREATE TABLE orders (
  id BIGINT,
  quantity INT,
  doubled AS quantity * 2
) WITH (
  'connector' = 'datagen',
  'number-of-rows' = '10',
  'fields.id.kind' = 'sequence',
  'fields.id.start' = '1',
  'fields.id.end' = '10',
  'fields.quantity.min' = '1',
  'fields.quantity.max' = '9'
);

CREATE TABLE screen (id BIGINT, label STRING) WITH ('connector' = 'print');

INSERT INTO screen SELECT id, CONCAT(doubled, ' halves') FROM orders WHERE id > 7;
