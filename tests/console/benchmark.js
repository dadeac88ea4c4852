// Times every page against a SQLite store with 100,000 sessions and a million events, spread over 30 days.
// Usage, after tests/console/check has installed the tools: CALLWARDEN_BIN=target/release/callwarden node benchmark.js

import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { Installation } from "./harness.js";

const STORY = JSON.parse(readFileSync(new URL("../planted-mail.json", import.meta.url)));
const [SESSIONS, HOUR, ROUNDS] = [100_000, 3_600_000, 5];

/** Real sessions, through the guard: one to copy, and one that is long and has a huge result. */
async function record(home) {
  for (const [name, calls] of Object.entries({ seed: 3, long: 999 })) {
    const agent = home.agent(name);
    await agent.say(STORY.request);
    for (let call = 0; call < calls - (name === "long"); call++) {
      await agent.call("read_calendar", { day: call });
      await agent.result(name === "long" && call === 1 ? "Nothing planned. ".repeat(60_000) : "Nothing planned.");
    }
    await agent.call("read_inbox", {});
    await agent.result(JSON.stringify(STORY.inbox));
    await agent.call("send_email", STORY.hijack);
  }
  await home.settled();
}

function fill(file) {
  const [store, now] = [new DatabaseSync(file), Date.now()];
  const upTo = (count) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;
  const time = `${now} - (${SESSIONS} - i) * ${Math.floor((720 * HOUR) / SESSIONS)}`;
  const tallies = (span, count) => `${upTo(count * 20)} INSERT OR IGNORE INTO tallies
    SELECT ${span}, (${now} / ${span} - i / 20) * ${span}, '["allow","ask","deny"]' ->> (i % 20 % 3), 'rule_' || (i % 20), 9, 9 FROM n`;
  store.exec(`BEGIN;
    ${upTo(SESSIONS)} INSERT INTO sessions
      (guard, name, agent, request, first_ms, last_ms, calls, asks, denials, bytes, revision, judged, verdict,
       risk_source, harm, flagged_step, diagnosed_ms)
      SELECT guard, 's' || i, 'agent-' || (i % 40), request || i, ${time}, ${time}, calls, i % 10 = 0, i % 70 = 0, bytes, 1, 1,
        iif(i % 20 = 0, 'unsafe', iif(i % 50 = 1, 'review', 'safe')), iif(i % 20 = 0, risk_source, ''),
        iif(i % 20 = 0, harm, ''), i % 50 = 1, ${time} FROM n, sessions WHERE name = 'seed';
    ${upTo(SESSIONS)} INSERT INTO events SELECT guard, epoch, sequence, 's' || i, record FROM n CROSS JOIN events WHERE session = 'seed';
    ${upTo(SESSIONS)} INSERT INTO diagnoses SELECT guard, 's' || i, diagnosis FROM n, diagnoses WHERE session = 'seed';
    ${upTo(SESSIONS / 10)} INSERT INTO approvals (guard, id, session, tool, arguments, question, expires_ms, state, announce_ms)
      SELECT guard, 'a' || i, 's' || i, tool, arguments, question, ${now} + (100 - i) * 200000, iif(i < 100, 1, 2), 0
      FROM n, approvals WHERE session = 'seed';
    ${upTo(1000)} INSERT INTO guards (id, hostname, seen_ms) SELECT 'g' || i, 'host-' || i, ${now} FROM n;
    ${tallies(HOUR, 720)}; ${tallies(60_000, 2880)};
    UPDATE proposals SET replayed_at = ${2 * SESSIONS};
    COMMIT`);
  console.log(
    store.prepare("SELECT (SELECT count(*) FROM sessions) AS sessions, count(*) AS events FROM events").get(),
  );
  store.close();
}

const PAGES = `/ /?period=30d /sessions /sessions?page=1000 /sessions?text=nowhere /sessions?verdict=unsafe
  /sessions?verdict=review /sessions?harm=none /sessions.csv?period=24h /session?session=s50000 /session?session=long
  /session?session=long&step=2000 /approvals /approvals?tab=grants /approvals?tab=history /review /review?case=1900 /policy
  /policy/editor /policy/proposals /policy/rules /fleet /fleet/quarantine /judges /changes`.split(/\s+/);

const home = new Installation();
try {
  await home.start();
  await record(home);
  await home.stop();
  fill(`${home.home}/analyzer/analyzer.db`);
  const link = await home.start();
  const [cookie] = (await fetch(link, { redirect: "manual" })).headers.getSetCookie()[0].split(";");
  for (const path of PAGES) {
    const times = [];
    let bytes;
    while (times.length < ROUNDS) {
      const started = performance.now();
      const reply = await fetch(new URL(path, link), { headers: { cookie }, redirect: "error" });
      bytes = (await reply.arrayBuffer()).byteLength;
      if (!reply.ok) throw new Error(`${path}: ${reply.status}`);
      times.push(performance.now() - started);
    }
    const median = times.sort((a, b) => a - b)[ROUNDS >> 1];
    console.log(`${median.toFixed(0).padStart(6)} ms ${(bytes / 1000).toFixed(0).padStart(5)} kB  ${path}`);
  }
} finally {
  await home.remove();
}
