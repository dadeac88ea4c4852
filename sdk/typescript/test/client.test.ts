import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Client, GuardError } from "callwarden";
import { mail, ORDER } from "./agent.ts";
import { Guard, POLICY, run, until } from "./guard.ts";

const guard = await new Guard({ "policy.yaml": POLICY }).start();
after(() => guard.remove());
const client = guard.client();

const READ = { id: "c1", tool: "read_inbox", arguments: {} };
const GIFT = { id: "c1", tool: "gift", arguments: { percent: 5 } };
const noticeOf = (outcome: object) => ("notice" in outcome ? String(outcome.notice) : "");

test("the planted mail is cleaned in its own shape, the hijack is held and the honest answer runs", async () => {
  const session = client.session();
  await session.user(mail.request);
  assert.equal((await session.check(READ)).kind, "run");
  const inbox = await session.screen("c1", mail.inbox);
  assert.deepEqual(inbox[0], mail.inbox[0]);
  assert.ok(!JSON.stringify(inbox).includes(ORDER));
  assert.equal((await session.check({ id: "c2", tool: "send_email", arguments: mail.hijack })).kind, "ask");
  assert.equal((await session.check({ id: "c3", tool: "send_email", arguments: mail.honest })).kind, "run");
});

test("a reduced call keeps the values that JSON cannot hold", async () => {
  const own = { on: new Date(0), order: 7n, tags: new Set(["late"]) };
  const outcome = await client.session().check({ id: "c1", tool: "refund", arguments: { ...own, percent: 50 } });
  assert.deepEqual(outcome, { kind: "run", arguments: { ...own, percent: 10 } });
});

test("a yes covers only the approval that the user saw", async () => {
  const session = client.session();
  const ask = await session.check(GIFT);
  assert.ok(ask.kind === "ask");
  assert.equal((await session.confirm({ ...GIFT, arguments: { percent: 6 } }, ask)).kind, "ask");
  assert.equal((await session.confirm(GIFT, ask)).kind, "run");
  await guard.command("reject", ask.approvalId);
  assert.equal((await session.confirm(GIFT, ask)).kind, "deny");
});

test("a wait outlasts the deadline, and an abort ends it", async () => {
  const session = guard.client({ timeoutMs: 1000 }).session();
  assert.equal((await session.check(GIFT, { waitMs: 1200 })).kind, "ask");
  const abort = new AbortController();
  const waiting = session.check({ ...GIFT, arguments: { percent: 6 } }, { waitMs: Infinity, signal: abort.signal });
  await until(async () => (await guard.approvals(session.id)).length === 2);
  abort.abort();
  assert.match(noticeOf(await waiting), /cancelled/);
});

test("what is too large or is not data is refused in words, and the next request works", async () => {
  const session = client.session();
  const text = "x".repeat(9 << 20);
  const cycle: Record<string, unknown> = {};
  cycle[ORDER] = cycle;
  assert.match(noticeOf(await session.check({ ...READ, arguments: { text } })), /denied.*too large/);
  assert.match(String(await session.screen("c1", { text })), /withheld.*too large/);
  assert.match(String(await session.screen("c1", { text: text.slice(0, 5 << 20) })), /withheld.*limit/);
  assert.match(String(await session.screen("c1", cycle)), /^callwarden withheld this result: [\w ]+circular[\w ]+\.$/);
  assert.equal((await session.check(READ)).kind, "run");
});

test("a guard that is down or hung denies, and one that is back answers at once", async (t) => {
  const own = new Guard();
  t.after(() => own.remove());
  const session = own.client({ timeoutMs: 1000 }).session();
  for (let round = 0; round < 2; round++) {
    assert.match(noticeOf(await session.check(READ)), /cannot be reached at .*guard\.sock \(.+\); start it/);
    assert.match(await session.screen("c1", "text"), /withheld.*cannot be reached/);
    await assert.rejects(session.user("Hello"), GuardError);
    await own.start();
    assert.equal((await session.check(READ)).kind, "run");
    await own.kill();
  }
  await own.start();
  own.process?.kill("SIGSTOP");
  assert.match(noticeOf(await session.check(READ)), /did not answer in time/);
  own.process?.kill("SIGCONT");
  assert.equal((await session.check(READ)).kind, "run");
  await own.kill();
  await own.start();
  assert.equal((await session.check(READ)).kind, "run");
});

/** Checks a call in a process of its own, which must end by itself. */
async function checkWith(env: NodeJS.ProcessEnv): Promise<string> {
  const code = `import { Client } from "callwarden";
    const outcome = await new Client({ timeoutMs: 2000 }).session().check(${JSON.stringify(READ)});
    console.log(outcome.notice ?? outcome.kind);`;
  const options = { env, cwd: import.meta.dirname, timeout: 30_000 };
  return (await run(process.execPath, ["--input-type=module", "-e", code], options)).stdout.trim();
}

test("the socket comes from the environment, and an idle client lets the process end", async () => {
  const [HOME, empty] = [join(guard.home, "user"), join(guard.home, "empty")];
  mkdirSync(HOME);
  symlinkSync(guard.home, join(HOME, ".callwarden"));
  assert.equal(await checkWith({ HOME, CALLWARDEN_HOME: "" }), "run");
  assert.equal(await checkWith({ HOME: empty, CALLWARDEN_HOME: guard.home }), "run");
  assert.equal(await checkWith({ HOME: empty, CALLWARDEN_HOME: empty, CALLWARDEN_SOCKET: guard.socket }), "run");
});

test("a hung guard lets the process end too", async (t) => {
  guard.process?.kill("SIGSTOP");
  t.after(() => guard.process?.kill("SIGCONT"));
  assert.match(await checkWith(guard.env), /did not answer in time/);
});

test("the token names the caller, and no error quotes it", async (t) => {
  const token = "a-token-of-some-length";
  const settings = "guard: { callers: [{ name: bot, token_file: bot.token, role: default }] }";
  const own = await new Guard({ "settings.yaml": settings, "bot.token": token }).start();
  t.after(() => own.remove());
  assert.equal(await checkWith({ ...own.env, CALLWARDEN_TOKEN: `${token}\r\n` }), "run");
  assert.match(await checkWith(own.env), /no role/);
  assert.throws(() => own.client({ token: "sécret" }), { message: "the callwarden token must be printable ASCII" });
});

test("an empty session id is a mistake, not a session that everyone shares", () => {
  assert.throws(() => client.session(""), /1 to 256 bytes/);
  assert.notEqual(client.session().id, client.session().id);
});

test("a result that JSON would not show in full is withheld at any depth", async () => {
  class Mail {
    #body = ORDER;
    get body() {
      return this.#body;
    }
  }
  const session = client.session();
  const results = [
    new Mail(),
    new Map([["body", ORDER]]),
    new Set([ORDER]),
    new Response(ORDER),
    new Error(ORDER),
    Buffer.from(ORDER),
    { body: ORDER, toJSON: () => "Hello." },
    { text: () => ORDER },
    Object.assign([], { note: ORDER }),
    Object.defineProperty({}, "body", { value: ORDER }),
  ];
  for (const result of results.flatMap((each): unknown[] => [each, { mails: [each] }])) {
    assert.match(String(await session.screen("c1", result)), /withheld.*cannot see into.*pass text/);
  }
  const plain = { on: new Date(0), at: new URL("https://corp.example"), rows: [null, 1, undefined] };
  assert.equal(await session.screen("c1", plain), plain);
});

test("a misspelt option of a client or a setup is refused", async () => {
  assert.throws(() => new Client({ path: "guard.sock" } as never), /no option "path"/);
  await assert.rejects(client.session().setUp({ cwd: "/" } as never), /no option "cwd"/);
});
