select j->'$.a', j->>'$.a[0].b', json_unquote(json_extract(j, '$.a')) from t
select json_extract(j, '$.a', '$.b'), json_extract(j, '$**.a'), json_extract(j, '$[last]'), j->'$[1 to 3]' from t
select * from t where json_contains(j, '1', '$.a') and json_contains_path(j, 'one', '$.a')
select json_object('a', id), json_array(1, 2), json_arrayagg(kind), json_objectagg(kind, id) from t
select json_keys(j), json_length(j, '$.a'), json_search(j, 'one', 'x'), json_set(j, '$.a', 1) from t
select json_value(j, '$.a' returning decimal(4, 2)) from t
select json_value(j, '$.a' default 0 on empty null on error) from t
select * from t where 1 member of (j->'$.a')
select x.* from t, json_table(j, '$[*]' columns (n for ordinality, a int path '$.a')) as x
select x.* from t join json_table(j, '$' columns (nested path '$.b[*]' columns (b text path '$'))) x on true
select * from t, lateral (select * from u where u.id = t.id limit 1) x
select date_format(ts, '%Y-%m'), date_add(ts, interval 1 day), ts - interval 2 month from t
select datediff(now(), ts), timestampdiff(hour, ts, now()), yearweek(ts), last_day(ts) from t
select str_to_date(kind, '%d/%m/%Y'), from_unixtime(id), unix_timestamp(ts), convert_tz(ts, '+00:00', '+01:00') from t
select extract(year_month from ts), date(ts), curdate(), date_sub(curdate(), interval '1:30' hour_minute) from t
select group_concat(distinct kind order by kind separator ', ') from t
select cast(id as unsigned), cast(j as json), convert(kind, char), convert(kind using utf8mb4) from t
select if(id > 1, 'a', 'b'), ifnull(kind, ''), id div 2, id mod 2, id <=> null from t
select * from t where kind regexp '^a' or kind rlike 'b' or binary kind = 'A' or id = 1 xor id = 2
select kind, sum(amount) from t group by kind with rollup
select * from t where match (kind) against ('a' in boolean mode)
select substring_index(kind, '-', 1), kind collate utf8mb4_bin, _utf8mb4'a', 0x1f from t
select * from t force index (i) straight_join u on u.id = t.id order by field(kind, 'a', 'b') limit 10, 5
select sql_no_cache `kind` from `t`
select @@version, database()
select rank() over w, ntile(4) over w from t window w as (order by amount)
