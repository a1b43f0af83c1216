-- A lunch-delivery company, from 1 January of last year up to the one row of `today`.
-- dice(sides, …) is a roll from 0 that depends only on its other arguments, so a past day never changes.

CREATE TABLE companies (id INTEGER PRIMARY KEY, name TEXT, district TEXT, open_weekends INTEGER);
INSERT INTO companies (name, district, open_weekends) VALUES
  ('Harbour Bank', 'Old Town', 0), ('Northwind Clinic', 'Hillside', 1), ('Pixel Forge', 'Docks', 0),
  ('Juniper Law', 'Old Town', 0), ('Atlas Freight', 'Docks', 1), ('Meadow Insurance', 'Riverside', 0),
  ('Beacon Energy', 'Hillside', 0), ('Quill Press', 'Riverside', 0);

CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, company_id INTEGER REFERENCES companies);
INSERT INTO people (name, company_id)
SELECT first.value || ' ' || last.value, 1 + dice(8, 'employer', first.key, last.key)
FROM json_each('["Anna", "Bruno", "Chloe", "Dev", "Elena", "Farid", "Greta", "Hugo", "Ines", "Jonas"]') first,
     json_each('["Berg", "Costa", "Dahl", "Evans", "Fischer", "Gupta", "Haddad", "Ito", "Jensen", "Kim"]') last;

CREATE TABLE restaurants (id INTEGER PRIMARY KEY, name TEXT, cuisine TEXT);
INSERT INTO restaurants (name, cuisine) VALUES
  ('Saffron House', 'Indian'), ('Noodle Bar', 'Japanese'), ('Green Bowl', 'Salads'),
  ('Casa Lupe', 'Mexican'), ('Trattoria Sole', 'Italian'), ('The Fish Shed', 'Seafood');

CREATE TABLE dishes (
  id INTEGER PRIMARY KEY, restaurant_id INTEGER REFERENCES restaurants, name TEXT, price_eur REAL, vegetarian INTEGER
);
INSERT INTO dishes (restaurant_id, name, price_eur, vegetarian) VALUES
  (1, 'Butter chicken', 14.5, 0), (1, 'Chana masala', 11, 1), (1, 'Lamb biryani', 16, 0), (1, 'Saag paneer', 12.5, 1),
  (2, 'Pork ramen', 15, 0), (2, 'Tofu udon', 12, 1), (2, 'Chicken katsu', 14, 0), (2, 'Miso soba', 11.5, 1),
  (3, 'Caesar salad', 12, 0), (3, 'Falafel bowl', 11.5, 1), (3, 'Lentil soup', 8.5, 1), (3, 'Tuna poke', 15.5, 0),
  (4, 'Beef burrito', 13.5, 0), (4, 'Bean tacos', 10, 1), (4, 'Chicken fajitas', 14.5, 0), (4, 'Quesadilla', 9.5, 1),
  (5, 'Lasagne', 14, 0), (5, 'Pizza margherita', 11, 1), (5, 'Carbonara', 13, 0), (5, 'Mushroom risotto', 13.5, 1),
  (6, 'Fish and chips', 15, 0), (6, 'Grilled salmon', 18.5, 0), (6, 'Fish soup', 12.5, 0), (6, 'Prawn roll', 13, 0);

CREATE TEMP TABLE days AS
WITH RECURSIVE calendar (day) AS (
  SELECT date(day, 'start of year', '-1 year') FROM today
  UNION ALL SELECT date(day, '+1 day') FROM calendar WHERE day < (SELECT day FROM today)
)
SELECT day, strftime('%G-W%V', day) AS week, strftime('%u', day) + 0 AS weekday FROM calendar;

-- Each week a restaurant rests one of its four dishes.
CREATE TABLE menus (week TEXT, dish_id INTEGER REFERENCES dishes, PRIMARY KEY (week, dish_id));
INSERT INTO menus
SELECT week, id FROM (SELECT DISTINCT week FROM days), dishes WHERE id % 4 <> dice(4, 'rest', week, restaurant_id);

CREATE TABLE deliveries (
  id INTEGER PRIMARY KEY, day TEXT, week TEXT, company_id INTEGER REFERENCES companies,
  restaurant_id INTEGER REFERENCES restaurants, minutes_late INTEGER
);
INSERT INTO deliveries (day, week, company_id, restaurant_id, minutes_late)
SELECT day, week, id, 1 + dice(6, 'kitchen', day, id),
       iif(dice(100, 'late', day, id) < iif(district = 'Docks', 30, 12), 5 + dice(40, 'delay', day, id), 0)
FROM days, companies WHERE weekday <= 5 OR open_weekends ORDER BY day, id;

CREATE TABLE orders (
  id INTEGER PRIMARY KEY, day TEXT, week TEXT, person_id INTEGER REFERENCES people,
  dish_id INTEGER REFERENCES dishes, delivery_id INTEGER REFERENCES deliveries, price_eur REAL
);
INSERT INTO orders
SELECT 1000 + row_number() OVER (ORDER BY delivery, person), day, week, person, dishes.id, delivery, price_eur
FROM (
  SELECT v.id AS delivery, day, week, p.id AS person,
         -- One of the three dishes after the one that rests.
         4 * restaurant_id - 3 + (dice(4, 'rest', week, restaurant_id) + dice(3, 'choice', day, p.id)) % 4 AS dish
  FROM deliveries v JOIN people p USING (company_id) WHERE dice(100, 'hungry', day, p.id) < 55
) JOIN dishes ON dishes.id = dish;
CREATE INDEX orders_by_day ON orders (day);

-- What people call a stretch of days. Small models cannot work out a date, so the tools take these names.
CREATE TABLE periods (name TEXT PRIMARY KEY COLLATE NOCASE, first_day TEXT, last_day TEXT);
CREATE TEMP TABLE named AS
SELECT days.*, today.day AS today, substr(days.day, 1, 4) AS year, substr(days.day, 1, 7) AS month,
       substr(days.day, 9) + 0 AS date,
       '["January", "February", "March", "April", "May", "June", "July", "August", "September", "October",
         "November", "December"]' ->> (substr(days.day, 6, 2) - 1) AS month_name,
       '["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]' ->> (weekday - 1) AS day_name
FROM days, today;
-- Where two stretches share a name, such as "March" or "last week", the later one keeps it.
INSERT OR REPLACE INTO periods
SELECT value, min(day), max(day) FROM named, json_each(json_array(
  year, iif(year = substr(today, 1, 4), 'this year', 'last year'))) GROUP BY year, value
UNION ALL
SELECT value, min(day), max(day) FROM named, json_each(json_array(
  month, month_name, month_name || ' ' || year, iif(month = substr(today, 1, 7), 'this month', 'last month')))
GROUP BY month, value
UNION ALL
SELECT value, min(day), max(day) FROM named, json_each(json_array(
  week, 'week ' || (substr(week, 7) + 0), iif(week = strftime('%G-W%V', today), 'this week', 'last week')))
GROUP BY week, value
UNION ALL
SELECT value, day, day FROM named, json_each(json_array(
  day, day_name, date || ' ' || month_name, month_name || ' ' || date, iif(day = today, 'today', 'yesterday')))
UNION ALL
SELECT 'all time', min(day), max(day) FROM days
ORDER BY 2;
