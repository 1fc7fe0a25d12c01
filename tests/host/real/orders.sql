-- Work for sqlite3: fill, index, join and sort a table of @rows orders.
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, amount INTEGER);
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < @rows)
INSERT INTO orders SELECT n, printf('customer-%d', n * 7919 % (@rows / 5)), n * 31 % 997 FROM numbers;
CREATE INDEX by_customer ON orders (customer);
SELECT customer, sum(amount) AS total FROM orders GROUP BY customer ORDER BY total DESC, customer LIMIT 5;
SELECT count(*) FROM orders AS a JOIN orders AS b USING (customer) WHERE a.amount < b.amount;
UPDATE orders SET customer = upper(customer) || '-old' WHERE amount % 3 = 0;
DELETE FROM orders WHERE amount % 7 = 0;
SELECT count(DISTINCT customer), sum(length(customer)) FROM orders;
