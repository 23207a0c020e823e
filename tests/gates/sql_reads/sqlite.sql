select j->'$.a', j->>'$.a[#-1]', j->>2, json_extract(j, '$.a', '$.b') from t
select e.key, e.value from t, json_each(t.j) e
select e.fullkey from t join json_tree(t.j, '$.a') as e where e.type = 'text'
select * from t where exists (select 1 from json_each(j, '$.tags') where value = 'a')
select json_group_array(kind), json_group_object(kind, id), json_object('a', id) from t
select json(j), json_valid(j), json_set(j, '$.a', 1), json_remove(j, '$.a'), json_patch(j, '{}') from t
select json_type(j, '$.a'), json_array_length(j, '$.b'), json_quote(kind) from t
select strftime('%Y-%m', ts), date(ts, 'start of month', '+1 month'), datetime('now', '-7 days') from t
select julianday('now') - julianday(ts), unixepoch(ts), time(ts) from t
select group_concat(kind, ', '), group_concat(distinct kind), total(amount) from t
select count(*) filter (where id > 1), iif(id > 1, 'a', 'b'), ifnull(kind, ''), typeof(id) from t
select cast(amount as real), cast(kind as integer), printf('%.2f', amount), instr(kind, 'a') from t
select * from t where kind glob 'a*' or kind like 'a!%' escape '!' or kind is not 'b' or kind notnull
select * from t order by kind collate nocase, ts desc nulls last limit 5 offset 5
with recursive d(day) as (select '2026-01-01' union all select date(day, '+1 day') from d limit 5) select * from d
select sum(amount) over (order by id groups 1 preceding exclude ties), max(id, 2), x'1f', rowid from t
select id from t except select id from u intersect select 1
select * from t natural join u where (id, kind) = (1, 'a') and id == 1
select rank() over w, ntile(4) over w from t window w as (order by amount)
