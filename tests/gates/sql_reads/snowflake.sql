select j:a, j:a.b[0]::string, j['a']['b'], j:"A b"::number(10, 2) from t
select parse_json(kind):a, try_parse_json(kind), get_path(j, 'a.b'), json_extract_path_text(j, 'a') from t
select f.value:sku::string, f.index from t, lateral flatten(input => j:items) f
select f.* from t, table(flatten(input => j, path => 'a', outer => true)) f
select * from t, lateral split_to_table(kind, ',') s
select * from t, table(strtok_split_to_table(kind, ',')) s
select seq4() from table(generator(rowcount => 10))
select object_construct('a', id), object_construct(*), array_construct(1), [1, 2], {'a': 1}, array_size(j) from t
select array_agg(kind) within group (order by id), listagg(distinct kind, ',') within group (order by kind) from t
select * from t qualify row_number() over (partition by kind order by ts desc) = 1
select dateadd(day, -7, current_date()), datediff('day', ts, current_timestamp()), date_trunc('month', ts) from t
select to_date(kind, 'YYYY-MM-DD'), convert_timezone('UTC', ts), ts::timestamp_ntz, last_day(ts, 'month') from t
select iff(id > 1, 1, 0), nvl(kind, ''), zeroifnull(id), div0(id, 2), try_to_number(kind), decode(id, 1, 'a') from t
select * exclude j rename id as n from t
select * from t where kind ilike any ('a%', 'b%') or kind rlike 'c.*'
select * from t pivot (sum(amount) for kind in (any order by kind))
select * from t sample (10)
select * from t at (offset => -60)
select lag(kind) ignore nulls over (order by ts), ratio_to_report(amount) over (), count_if(id > 1) over () from t
select filter(j, x -> x > 1), kind from t group by all
select id, level from t start with id = 1 connect by prior id = amount
select * from t asof join u match_condition (t.id >= u.id)
select column1 from values (1), (2)
