import { Database } from "bun:sqlite"
import { afterAll, expect, test } from "bun:test"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { moveSession } from "./sessions.ts"

const folder = mkdtempSync(join(tmpdir(), "perks-sessions-"))
afterAll(() => rmSync(folder, { recursive: true }))

function stored(script) {
  const env = { HOME: folder, OPENCODE_DB: join(folder, `${crypto.randomUUID()}.db`) }
  const database = new Database(env.OPENCODE_DB)
  database.run(script)
  return { env, rows: (sql) => database.query(sql).values() }
}

test("the session of a run that an earlier release left killed becomes an ordinary one, with nothing to resume", () => {
  const { env, rows } = stored(`
    CREATE TABLE session_v2 (id, parent_id, time_suspended, metadata, directory, path);
    CREATE TABLE job (session_id, child_session_id);
    INSERT INTO session_v2 (id, parent_id, time_suspended, metadata) VALUES ('holder', NULL, NULL, NULL), ('users', NULL, 1, NULL),
      ('stopped', NULL, NULL, '{"perksHolder":"gone"}'),
      ('run', 'holder', 1, '{"perksHolder":"holder"}'), ('subagent', 'run', 1, '{"perksHolder":"holder"}');
    INSERT INTO job VALUES ('run', 'subagent'), ('stopped', 'its'), ('users', 'theirs')`)
  expect([moveSession(env, "run", folder), moveSession(env, "unknown", folder)]).toEqual([true, false])
  expect(rows("SELECT id, parent_id, time_suspended, directory FROM session_v2")).toEqual([
    ["users", null, 1, null],
    ["stopped", null, null, null],
    ["run", null, null, folder],
    ["subagent", "run", 1, folder],
  ])
  expect(rows("SELECT * FROM job")).toEqual([["users", "theirs"]])
})

test.each([
  ["CREATE TABLE session (id, parent_id, directory)", "no such column: path"],
  ["CREATE TABLE session_v3 (id)", "it has no table of sessions"],
])("a session is not left unmoved in silence after %s", (script, cause) => {
  const { env } = stored(script)
  expect(() => moveSession(env, "run", folder)).toThrow(`${env.OPENCODE_DB}: ${cause}`)
})
