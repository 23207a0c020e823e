select j#>'{a,b}', j#>>'{a,0}' from t
select * from t where j @> '{"a": 1}' or j <@ '{}'
select * from t where j ? 'a'
select * from t where j ?| array['a', 'b'] and j ?& array['c']
select * from t where j @? '$.a[*] ? (@ > 1)'
select * from t where j @@ '$.a > 1'
select j - 'a', j || '{"b": 1}'::jsonb, j #- '{a,b}' from t
select (j->>'n')::numeric(10,2), (j->'a')::text, j['a']['b'] from t
select j->>-1, j->kind, j -> 'a' -> 0 ->> 'b' from t
select jsonb_build_object('a', id), jsonb_agg(kind order by id), json_object_agg(kind, id) from t group by id
select jsonb_extract_path_text(j, 'a', 'b'), json_extract_path(j::json, 'a'), jsonb_typeof(j) from t
select jsonb_path_query_first(j, '$.a'), jsonb_set(j, '{a}', '1'), jsonb_pretty(j) from t
select row_to_json(t), to_jsonb(t.*) from t
select e->>'sku' from t, jsonb_array_elements(j->'items') e
select e.value, e.n from t cross join lateral jsonb_array_elements(j) with ordinality as e(value, n)
select k from t, lateral jsonb_object_keys(j) k
select k from t, json_object_keys(j::json) as k
select * from t, jsonb_path_query(j, '$.a[*]') p
select r.* from t, jsonb_to_record(j) as r(a int, b text)
select r.* from t, jsonb_to_recordset(j) as r(a int, b text[])
select r.* from t, jsonb_populate_record(null::u, j) r
select * from t left join lateral jsonb_each_text(j) e on true
select * from t left join lateral (select * from u where u.id = t.id order by id limit 1) x on true
select unnest(tags), array_length(tags, 1), tags[1], tags[1:2] from t
select * from t, unnest(tags) with ordinality as x(tag, n)
select * from unnest(array[1, 2], array['a', 'b']) as x(a, b)
select * from t where tags && array['a'] and 'a' = any(tags) and id <> all(array[1, 2])
select d::date from generate_series('2026-01-01'::date, '2026-02-01', interval '1 day') d
select * from pg_catalog.generate_series(1, 3) as g(n)
select * from rows from (generate_series(1, 2), unnest(array[1])) x
select * from t, regexp_matches(kind, '(\w+)', 'g') m
select * from t, string_to_table(kind, ',') s
select date_trunc('month', ts), extract(epoch from now() - ts), date_part('dow', ts), age(ts) from t
select ts at time zone 'UTC', to_char(ts, 'YYYY-MM'), to_timestamp(0), make_interval(days => 1) from t
select * from t where ts >= current_date - interval '7 days' and ts < date '2026-01-01' + '1 day'::interval
select (ts, ts) overlaps (now(), now()), date_bin('1 hour', ts, timestamp '2026-01-01') from t
select percentile_cont(0.5) within group (order by amount), mode() within group (order by kind) from t
select string_agg(distinct kind, ', ' order by kind), array_agg(id order by ts desc), bool_or(id > 1) from t
select kind, grouping(kind), sum(amount) from t group by rollup (kind)
select kind, id from t group by grouping sets ((kind), (id), ())
select * from t where kind ilike any(array['a%']) or kind ~* 'b' or kind !~ 'c' or kind similar to 'd%'
select * from t where kind is distinct from 'a' order by ts desc nulls last fetch first 5 rows only
select kind collate "C", split_part(kind, '-', 1), substring(kind from '\d+'), trim(both 'x' from kind) from t
select overlay(kind placing 'x' from 1 for 1), id::double precision, id ^ 2, id & 1, id << 1 from t
select * from t where to_tsvector('english', kind) @@ plainto_tsquery('a')
select * from t tablesample bernoulli (10)
select * from (values (1, 'a'), (2, 'b')) as v(id, kind)
with x as materialized (select * from t) select array(select id from x), row(1, 2)
select (jsonb_each(j)).*, (t).id from t
select sum(amount) over (order by id groups between 1 preceding and 1 following exclude current row) from t
select b'101', x'1f', 1e3, id between symmetric 2 and 1, (id > 1) is not true from t
select pg_size_pretty(pg_total_relation_size('t')), 't'::regclass
select xmlelement(name a, kind), xpath('/a', '<a/>'::xml) from t
select concat_ws(',', variadic tags) from t
select rank() over w, ntile(4) over w from t window w as (order by amount)
select x.* from t, xmltable('/a' passing (kind::xml) columns b int path 'b') x
select * from t, lateral pg_catalog.unnest(tags) x
select t.eval, t.query from t
