-- Ordinary reads, one on a line. These pass under every dialect, and the other files under their own.
select j->>'a' from t
select j->'a'->>'b', j->0 from t
select j->>'$.a' from t where j->>'$.b[0]' = 'x'
select json_extract(j, '$.a') from t
select json_extract(j, '$.a[0].b'), json_extract(j, '$."a b"') from t
select json_extract(j, '$.a[*].b'), json_extract(j, '$.*') from t
select json_extract(j, '$.' || kind) from t
select json_value(j, '$.a'), json_query(j, '$.b') from t
select json_array_length(j), json_type(j) from t
select cast(j->>'n' as int) + 1 from t order by j->>'n' desc
select j->>'a' as a, count(*) from t group by j->>'a'
select row_number() over (partition by kind order by ts desc) as n from t
select lag(amount, 1, 0) over (order by ts), lead(amount) over (order by ts) from t
select avg(amount) over (order by ts rows between 6 preceding and current row) from t
select sum(amount) over (order by id range between unbounded preceding and current row) from t
select rank() over (order by amount), ntile(4) over (order by amount) from t
select first_value(kind) over (order by ts), percent_rank() over (order by ts) from t
select amount * 100.0 / nullif(sum(amount) over (), 0) from t
select cast(amount as decimal(12, 2)), cast(ts as date), cast(id as char(8)) from t
select coalesce(kind, 'none'), round(amount, 2), abs(-id), id % 2 from t
select case kind when 'a' then 1 else 0 end, sum(case when id > 1 then amount end) from t group by kind
select lower(trim(kind)), substring(kind, 1, 3), concat(kind, '-', id) from t
select kind from t where kind like 'a%' and kind not in ('b', 'c') and ts is not null
select current_date, current_timestamp
select * from t where ts between '2026-01-01' and '2026-02-01'
select t.*, u.id from t left outer join u on u.id = t.id where u.id is null
select * from t join u using (id) cross join (select max(id) as m from u) x
select id from t where amount > (select avg(amount) from t)
select id from t where not exists (select 1 from u where u.id = t.id)
select id from t union all select id from u order by 1
with daily as (select kind, sum(amount) as total from t group by kind) select * from daily where total > 0
select count(distinct kind), min(ts), max(ts) from t having count(*) > 0
select kind as query, id as crosstab from t where kind = 'query_to_xml(1)'
