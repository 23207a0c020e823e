select j->'$.a[*]', j->>'/a/0', json_extract_string(j, '$.a'), json_extract(j, ['$.a', '$.b']) from t
select j.a, json_keys(j), from_json(j, '{"a": "INT"}'), json_extract(j, '$..a') from t
select * from t, json_each(j)
select * exclude (j) replace (id + 1 as id) from t
select columns('a.*'), max(columns(*)) from t group by all order by all
from t select kind limit 1
from t
select [1, 2], {'a': 1}, map {'a': 1}, tags[1], tags[-2:], struct_pack(a := 1) from t
select list_transform(tags, x -> upper(x)), list_filter(tags, lambda x: x <> 'a'), [x for x in tags] from t
select unnest(tags), list(kind order by id) over (), kind.upper() from t
select * from t, unnest(tags) as x(tag)
select * from range(10) r, generate_series(date '2026-01-01', date '2026-02-01', interval 1 day) g
select * from t qualify row_number() over (partition by kind order by ts) = 1
select date_trunc('week', ts), date_diff('day', ts, now()), strftime(ts, '%Y'), time_bucket(interval '1 hour', ts) from t
select try_cast(kind as int), id::varchar, id // 2, id ** 2, tags::varchar[] from t
select arg_max(kind, ts), quantile_cont(amount, [0.5, 0.9]), median(amount), count() from t
select * from t asof join u on t.id >= u.id
select * from t anti join u using (id)
select * from t using sample 10%
select id from t union all by name select id from u
pivot t on kind using sum(amount) group by id
unpivot (select id, amount from t) on amount into name k value v
select * from t pivot (sum(amount) for kind in ('a', 'b'))
select last_value(kind ignore nulls) over (order by ts), total: amount * 2 from t
summarize t
describe select * from t
select rank() over w, ntile(4) over w from t window w as (order by amount)
