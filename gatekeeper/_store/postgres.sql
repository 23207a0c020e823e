-- Format version 1. Each function is one round trip of a step.

CREATE TABLE gatekeeper_format (version integer NOT NULL);
INSERT INTO gatekeeper_format VALUES (1);

CREATE TABLE gatekeeper_scopes (
  scope text COLLATE "C" PRIMARY KEY, session text, version bigint NOT NULL, born bigint NOT NULL,
  expires float8 NOT NULL, requests text NOT NULL
) WITH (fillfactor = 70);
CREATE INDEX ON gatekeeper_scopes (expires);

CREATE TABLE gatekeeper_state (
  scope text COLLATE "C", key text COLLATE "C", value text, version bigint NOT NULL, PRIMARY KEY (scope, key)
) WITH (fillfactor = 70, toast_tuple_target = 8160);
CREATE INDEX ON gatekeeper_state (scope, version) WHERE version > 0;

CREATE TABLE gatekeeper_pending (
  id text PRIMARY KEY, session text NOT NULL, host_id text NOT NULL, due float8 NOT NULL, entry text,
  scope text COLLATE "C" NOT NULL
);
CREATE INDEX ON gatekeeper_pending (due);
CREATE INDEX ON gatekeeper_pending (host_id);
CREATE INDEX ON gatekeeper_pending (scope);

CREATE TABLE gatekeeper_records (
  sequence bigint, scope text COLLATE "C", position integer, line text NOT NULL, PRIMARY KEY (sequence, scope, position)
);

-- The plans are made while the tables are small, and must still be good when they are large.
CREATE FUNCTION gatekeeper_open(scopes text[], locks bigint[], sinces bigint[], most integer, wants_due boolean)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  found json[] := '{}';
  lock bigint;
  latest bigint;
  first bigint;
  rows json;
  moment float8;
BEGIN
  FOREACH lock IN ARRAY locks LOOP
    PERFORM pg_advisory_xact_lock(lock);
  END LOOP;
  -- Later statements than the locks, so that they see what the last holder committed.
  FOR at IN 1 .. cardinality(scopes) LOOP
    SELECT version, born INTO latest, first FROM gatekeeper_scopes WHERE scope = scopes[at];
    IF latest IS NULL OR latest = sinces[at] THEN
      rows := NULL;
    ELSIF sinces[at] >= first THEN
      SELECT json_agg(ARRAY[key, value]) INTO rows FROM (
        SELECT key, value FROM gatekeeper_state
        WHERE scope = scopes[at] AND version > sinces[at] AND version > 0 ORDER BY version LIMIT most
      ) AS changed;
    ELSE
      SELECT json_agg(ARRAY[key, value]) INTO rows FROM (
        SELECT key, value FROM gatekeeper_state WHERE scope = scopes[at] AND value IS NOT NULL ORDER BY key LIMIT most
      ) AS whole;
    END IF;
    found := found || json_build_array(coalesce(latest, 0), coalesce(first, 0), coalesce(rows, '[]'));
  END LOOP;
  moment := extract(epoch FROM clock_timestamp());
  IF wants_due THEN
    wants_due := least((SELECT min(due) FROM gatekeeper_pending), (SELECT min(expires) FROM gatekeeper_scopes)) <= moment;
  END IF;
  RETURN json_build_array(moment, wants_due IS TRUE, found);
END $$;

CREATE FUNCTION gatekeeper_commit(own text, number bigint, request text, changes jsonb)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  item jsonb;
BEGIN
  IF changes ? 'cleared' THEN
    DELETE FROM gatekeeper_scopes WHERE scope = own;
    DELETE FROM gatekeeper_state WHERE scope = own;
    DELETE FROM gatekeeper_pending WHERE scope = own;
  END IF;
  INSERT INTO gatekeeper_scopes AS kept
  SELECT each ->> 0, each ->> 1, number, number, (each ->> 2)::float8, CASE each ->> 0 WHEN own THEN request ELSE '' END
  FROM jsonb_array_elements(changes -> 'scopes') AS each
  ON CONFLICT (scope) DO UPDATE SET version = number, expires = greatest(kept.expires, excluded.expires),
    requests = right(kept.requests || excluded.requests, 512);
  INSERT INTO gatekeeper_state
  SELECT each ->> 0, each ->> 1, each ->> 2, CASE each ->> 0 WHEN own THEN number ELSE 0 END
  FROM jsonb_array_elements(changes -> 'rows') AS each
  ON CONFLICT (scope, key) DO UPDATE SET value = excluded.value, version = excluded.version;
  IF changes ? 'records' THEN
    INSERT INTO gatekeeper_records
    SELECT (each ->> 0)::bigint, own, at, each ->> 1
    FROM jsonb_array_elements(changes -> 'records') WITH ORDINALITY AS lines (each, at);
  END IF;
  IF changes ? 'dropped' THEN
    FOR item IN SELECT jsonb_array_elements(changes -> 'dropped') LOOP
      DELETE FROM gatekeeper_state WHERE scope = item ->> 0 AND key = item ->> 1;
    END LOOP;
  END IF;
  IF changes ? 'settled' THEN
    DELETE FROM gatekeeper_pending WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text(changes -> 'settled')));
  END IF;
  IF changes ? 'pending' THEN
    INSERT INTO gatekeeper_pending
    SELECT each ->> 0, each ->> 1, each ->> 2, (each ->> 3)::float8, each ->> 4, own
    FROM jsonb_array_elements(changes -> 'pending') AS each
    ON CONFLICT (id) DO UPDATE SET due = excluded.due, entry = excluded.entry;
  END IF;
END $$;
