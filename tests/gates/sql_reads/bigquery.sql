select json_extract_scalar(j, '$.a'), json_value_array(j, '$.b'), json_query_array(j), to_json_string(t) from t
select j.a.b, j['a'][0], string(j.a), lax_int64(j.n), json '{"a": 1}', safe.parse_json(kind) from t
select tag from t, unnest(tags) as tag with offset as n
select * from t left join unnest(json_extract_array(j, '$.items')) item
select * from t cross join unnest([struct(1 as a, 'x' as b)])
select (select value.string_value from unnest(params) where key = 'page') from t
select * from t where 'a' in unnest(tags)
select tag from t, t.tags as tag
select day from unnest(generate_date_array('2026-01-01', current_date(), interval 1 day)) day
select tags[offset(0)], tags[safe_ordinal(1)], array(select as struct id, kind from t), array<int64>[1] from t
select array_agg(kind ignore nulls order by ts desc limit 1)[offset(0)], string_agg(kind, ',' order by id) from t
select * except (j) replace (id + 1 as id) from t
select * from t qualify row_number() over (partition by kind order by ts) = 1
select date_trunc(date(ts), week(monday)), timestamp_sub(ts, interval 1 hour), date_diff(date(ts), current_date, day) from t
select format_date('%Y%m', ts), parse_date('%Y%m%d', kind), extract(date from ts at time zone 'UTC') from t
select safe_cast(kind as int64), safe_divide(id, 2), countif(id > 1), approx_quantiles(amount, 100)[offset(50)] from t
select regexp_extract(kind, r'(\d+)'), b'a', net.host(kind), "text" from `t`
select any_value(kind having max ts) from t group by all
select * from t pivot (sum(amount) for kind in ('a', 'b'))
select * from t tablesample system (10 percent)
select * from t for system_time as of timestamp_sub(current_timestamp(), interval 1 hour)
select id from t except distinct select id from u
select cast(ts as string format 'YYYY'), percentile_cont(amount, 0.5) over () from t where id = @id
select rank() over w, ntile(4) over w from t window w as (order by amount)
