select json_value(j, 'lax $.a[0]'), json_query(j), isjson(j), json_modify(j, '$.a', 1) from t
select x.* from t cross apply openjson(j, '$.items') with (sku nvarchar(20) '$.sku', more nvarchar(max) '$.m' as json) x
select x.[key], x.value from t outer apply openjson(t.j) as x
select s.value from t cross apply string_split(kind, ',') s
select * from t outer apply (select top 1 * from u where u.id = t.id order by id) x
select * from t cross apply (values (1), (2)) v(n)
select * from generate_series(1, 10)
select id, kind from t for json path, root('rows')
select stuff((select ',' + kind from t for xml path('')), 1, 1, '')
select top (10) percent with ties * from t order by amount desc
select dateadd(day, -7, getdate()), datediff(month, ts, sysdatetime()), datepart(weekday, ts), eomonth(ts) from t
select format(ts, 'yyyy-MM'), datename(month, ts), datefromparts(2026, 1, 1), datetrunc(month, ts) from t
select convert(varchar(10), ts, 120), try_convert(int, kind), try_cast(kind as money), ts at time zone 'UTC' from t
select string_agg(kind, ',') within group (order by id), count_big(*) from t
select percentile_cont(0.5) within group (order by amount) over (partition by kind) from t
select iif(id > 1, 'a', 'b'), isnull(kind, ''), len(kind), charindex('a', kind), total = amount * 2 from t
select * from t order by id offset 10 rows fetch next 5 rows only
select * from t pivot (sum(amount) for kind in ([a], [b])) p
select * from t unpivot (v for k in (id, amount)) p
select * from t option (maxdop 1, recompile)
select * from t for system_time as of '2026-01-01'
select j.value('(/a)[1]', 'int'), j.query('/a') from t
select @@rowcount, kind collate Latin1_General_CI_AS from t
