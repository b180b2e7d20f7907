export const tableNames = ["percolator_counters", "percolator_records"];

/** Clients of several versions share a database, so a change to its steps takes a new number. */
export const procedureName = "percolator_run_1";

/**
 * What a database needs, as docs/stores/postgres.md prints it. program.ts makes the procedure's arguments.
 *
 * Only a procedure can commit before the server next waits for its client. A plain statement keeps its locks while
 * it sends its rows, and until the driver's closing message arrives, so a client that stopped would stop the others.
 * The planner's settings keep it on the index: its plans are cached, and may be made while the table is empty.
 */
export const schemaStatement = `CREATE TABLE percolator_counters (namespace text PRIMARY KEY, counter bigint NOT NULL, revisions bigint NOT NULL);
CREATE TABLE percolator_records (key bytea PRIMARY KEY, revision bigint NOT NULL, value bytea NOT NULL) WITH (fillfactor = 70);

-- Runs one batch. Each step is one statement over its items, which lie in the five arrays from "ops" on.
CREATE PROCEDURE ${procedureName}(
  home text, space text, steps text[], lasts int[],
  ops int[], keys bytea[], payloads bytea[], numbers bigint[], bounds bigint[], INOUT answer text
) LANGUAGE plpgsql AS $$
DECLARE
  lo int; hi int := 0; tally bigint; base bigint; bits bytea;
  failed int[] := '{}'; stamps bytea[] := '{}'; lines text[] := '{}';
BEGIN
  IF pg_is_in_recovery() THEN RAISE 'this server is a standby'; END IF;
  FOR s IN 1 .. cardinality(steps) LOOP
    lo := hi + 1; hi := lasts[s];
    CASE steps[s]
    WHEN 'begin' THEN
      COMMIT;
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      PERFORM set_config('search_path', home, true), set_config('plan_cache_mode', 'force_generic_plan', true),
        set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true);
    WHEN 'lock' THEN
      SET LOCAL lock_timeout = '9s';
      IF current_setting('synchronous_commit') <> 'remote_apply' THEN SET LOCAL synchronous_commit = on; END IF;
      INSERT INTO percolator_counters AS c VALUES (space, 0, numbers[lo])
        ON CONFLICT (namespace) DO UPDATE SET revisions = c.revisions + numbers[lo]
        RETURNING counter, revisions - numbers[lo] INTO tally, base;
    WHEN 'guard' THEN
      failed := ARRAY(SELECT ops[i] FROM generate_series(lo, hi) i
        WHERE numbers[i] <> coalesce((SELECT revision FROM percolator_records WHERE key = keys[i]), 0));
    WHEN 'range' THEN
      failed := failed || ARRAY(SELECT ops[i] FROM generate_series(lo, hi) i WHERE numbers[i] <> (SELECT count(*) FROM (
        SELECT FROM percolator_records WHERE key >= keys[i] AND key < payloads[i] LIMIT numbers[i] + 1) r));
    WHEN 'decide' THEN
      FOR i IN lo .. hi LOOP
        CONTINUE WHEN ops[i] = ANY (failed) OR tally < bounds[i];
        tally := tally + numbers[i];
        bits := float8send(tally);
        bits := substr(bits, 8, 1) || substr(bits, 7, 1) || substr(bits, 6, 1) || substr(bits, 5, 1)
          || substr(bits, 4, 1) || substr(bits, 3, 1) || substr(bits, 2, 1) || substr(bits, 1, 1);
        stamps[ops[i]] := bits || set_byte(bits, 7, get_byte(bits, 7) | 128);
        lines := lines || concat_ws(',', ops[i], CASE numbers[i] WHEN 0 THEN base + ops[i] ELSE tally END);
      END LOOP;
    WHEN 'put' THEN
      INSERT INTO percolator_records
        SELECT keys[i], base + ops[i], payloads[i] || substr(stamps[ops[i]], 1, numbers[i]::int)
        FROM generate_series(lo, hi) i WHERE stamps[ops[i]] IS NOT NULL
        ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, value = excluded.value;
    WHEN 'remove' THEN
      DELETE FROM percolator_records
        WHERE key = ANY (ARRAY(SELECT keys[i] FROM generate_series(lo, hi) i WHERE stamps[ops[i]] IS NOT NULL));
    WHEN 'commit' THEN
      UPDATE percolator_counters SET counter = tally WHERE namespace = space AND counter <> tally;
      COMMIT;
      tally := NULL;
    WHEN 'get' THEN
      lines := lines || (SELECT string_agg((SELECT concat_ws(',', ops[i], revision, '', encode(value, 'hex'))
        FROM percolator_records WHERE key = keys[i]), ' ') FROM generate_series(lo, hi) i);
    WHEN 'scan', 'reverse' THEN
      lines := lines || (SELECT string_agg(concat_ws(',', ops[lo], revision, encode(key, 'hex'),
          CASE WHEN bytes - length(value) <= bounds[lo] THEN encode(value, 'hex') END), ' ' ORDER BY place)
        FROM ((SELECT *, row_number() OVER w AS place, sum(length(value)) OVER w AS bytes FROM percolator_records
          WHERE steps[s] = 'scan' AND key >= keys[lo] AND key < payloads[lo]
          WINDOW w AS (ORDER BY key ROWS UNBOUNDED PRECEDING) ORDER BY key LIMIT numbers[lo]
        ) UNION ALL (SELECT *, row_number() OVER w, sum(length(value)) OVER w FROM percolator_records
          WHERE steps[s] = 'reverse' AND key >= keys[lo] AND key < payloads[lo]
          WINDOW w AS (ORDER BY key DESC ROWS UNBOUNDED PRECEDING) ORDER BY key DESC LIMIT numbers[lo])) page);
    WHEN 'count' THEN
      lines := lines || concat_ws(',', ops[lo], coalesce(tally, (SELECT counter FROM percolator_counters WHERE namespace = space), 0));
    WHEN 'time' THEN
      lines := lines || concat_ws(',', ops[lo], floor(extract(epoch FROM clock_timestamp()) * 1000));
    END CASE;
  END LOOP;
  COMMIT;
  answer := array_to_string(lines, ' ');
END $$;`;
