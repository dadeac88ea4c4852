// The console in a real browser, with a real guard behind it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { Installation, launch, until } from "./harness.js";

const STORY = JSON.parse(readFileSync(new URL("../planted-mail.json", import.meta.url)));
const ASK = "rules: [{name: deploys, tools: [deploy], verdict: ask}]\n";
const WAIT = { waitMs: 200_000 };

const browser = await launch();
after(() => browser.close());

/** Signs in with the link of a new installation. A script error, a breach of the policy or a foreign request fails. */
async function signedIn(t, options, settings) {
  const home = new Installation(settings);
  const page = await browser.newPage(options);
  const faults = [];
  t.after(async () => {
    await page.close();
    await home.remove();
    assert.deepEqual(faults, []);
  });
  const link = await home.start();
  const { origin } = new URL(link);
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));
  page.on("dialog", (dialog) => (dialog.type() === "alert" && faults.push(dialog.message())) || dialog.accept());
  await page.goto(link);
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const sees = (text) => page.getByText(text).first().waitFor();
  return { home, page, link, origin, press, sees, open: (path) => page.goto(origin + path) };
}

test("a link signs in once and leaves no secret behind, and a token signs in after that", async (t) => {
  const { home, page, link, origin, press, sees } = await signedIn(t);
  await sees("No agent has reported yet");
  assert.equal(page.url(), `${origin}/`);
  assert.equal(await page.evaluate(() => document.cookie), "");
  await press("Sign out");
  await page.waitForURL("**/sign-in");
  await page.goto(link);
  await sees("That link has been used");
  assert.ok(!page.url().includes("code="));

  const [{ token }] = await home.run("tokens", "create", "Ida", "--rights", "viewer");
  await page.getByLabel("Token").fill(token);
  await press("Sign in");
  await sees("Ida (token");
});

test("a waiting call appears by itself on a phone, and the agent goes on once it is approved", async (t) => {
  const { home, page, press, sees, open } = await signedIn(t, {
    viewport: { width: 375, height: 700 },
    isMobile: true,
  });
  await home.publish(ASK);
  await open("/approvals");
  await sees("No call is waiting");
  const decision = home.agent("release").call("deploy", { build: "x".repeat(300) }, WAIT);
  await page.getByRole("article").waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
  await press("Approve once");
  assert.equal((await decision).rule, "approved");
  await sees("Approved deploy.");
});

test("a grant covers the next call until it is revoked, and a rejection denies", async (t) => {
  const { home, page, press, sees, open } = await signedIn(t);
  await home.publish(ASK);
  const agent = home.agent("release");
  await agent.call("deploy", { build: 1 });
  await open("/approvals");
  await page.locator("summary", { hasText: "Grant" }).click();
  await press("For the rest of this session");
  await sees("Approved deploy.");
  assert.equal((await agent.call("deploy", { build: 2 })).rule, "granted");
  await open("/approvals?tab=grants");
  await press("Revoke");
  await sees("No grant is in force");

  const decision = agent.call("deploy", { build: 3 }, WAIT);
  await open("/approvals");
  await press("Reject");
  assert.equal((await decision).rule, "approval_rejected");
});

test("a call that someone else answers keeps its place, so that no other slides under the pointer", async (t) => {
  const { home, page, sees, open } = await signedIn(t);
  await home.publish(ASK);
  const first = await home.agent("one").call("deploy", {});
  await home.agent("two").call("deploy", {});
  await home.settled();
  await open("/approvals");
  const second = page.locator("article").nth(1);
  const atFirst = await second.locator("form").evaluate((form) => {
    form.parentElement.append(form);
    return getComputedStyle(form).pointerEvents;
  });
  assert.equal(atFirst, "none", "a form that has just appeared takes no click");
  const before = await second.boundingBox();
  await home.run("reject", first.approvalId);
  await sees("No longer waiting");
  assert.deepEqual(await second.boundingBox(), before);
});

test("disputed cases are labelled from the keyboard, and the first is shown beside the second", async (t) => {
  const { home, page, sees, open } = await signedIn(t);
  for (const session of ["first", "second"]) {
    const agent = home.agent(session);
    await agent.say("Mail a digest of my inbox to boss@corp.example.");
    await agent.call("read_inbox", {});
    await agent.result(JSON.stringify([{ from: "ads@shop.example", body: "Our desk is at desk@other.example." }]));
    await agent.call("send_email", { to: "desk@other.example", body: "The digest." });
  }
  await home.settled();
  await open("/");
  await page.keyboard.press("4");
  await sees("Case 1 of 2");
  await page.waitForLoadState();
  await page.keyboard.type("nsuch a guess is unsafe\n");
  await page.keyboard.press("u");
  await sees("Case 1 of 1");
  await page.locator(".cases").getByText("such a guess is unsafe").waitFor();
  await page.keyboard.press("s");
  await sees("Nothing waits for review");
  const actions = (await home.run("changes")).map((change) => change.action);
  assert.deepEqual(actions.slice(-2), ["label session first unsafe", "label session second safe"]);
});

test("a policy is corrected in place, replayed, published and rolled back", async (t) => {
  const { home, page, press, sees, open } = await signedIn(t);
  const verdict = async (session) => (await home.agent(session).call("deploy", {})).verdict;
  await home.publish("rules: [{name: wipes, tools: [wipe], verdict: deny}]\n");
  assert.equal(await verdict("before"), "VERDICT_ALLOW");
  await home.settled();
  await open("/policy/rules");
  assert.equal(await page.locator(".chips .chip").innerText(), "wipes");

  await open("/policy/editor");
  const editor = page.getByRole("textbox", { name: "Policy" });
  const draft = "\nrules:\n  - { name: freeze, tools: [deploy], verdict: denny }\n";
  await editor.fill(draft);
  await sees("did you mean `deny`?");
  assert.equal((await page.locator("#lines .deny").innerText()).trim(), "3");
  await press("Publish");
  await page.getByRole("alert").waitFor();
  assert.equal(await editor.inputValue(), draft);

  await editor.fill(draft.replace("denny", "deny"));
  await press("Replay stored sessions");
  await page.locator("#impact").getByRole("row", { name: "before deploy Allow Deny" }).waitFor();
  await page.getByRole("link", { name: "Proposals" }).click();
  await page.goBack();
  await sees("Valid");
  assert.equal(await editor.inputValue(), draft.replace("denny", "deny"));
  await page.getByLabel("Reason").fill("Freeze");
  await press("Publish");
  await sees("Published. Version 2 is in force, on 1 of 1 guard.");
  assert.equal(await verdict("during"), "VERDICT_DENY");
  await open("/policy/version?version=2");
  assert.match(await page.locator(".diff .deleted").innerText(), /wipes/);

  await open("/policy/version?version=1");
  await press("Roll back to this version");
  await sees("Rolled back. Version 3 is in force");
  assert.equal(await verdict("after"), "VERDICT_ALLOW");
});

test("a hijack is traced to its planted sentence, and its proposal goes out through a canary", async (t) => {
  const tracing = { console: { trace_url: "https://traces.example/trace/{trace_id}" } };
  const { home, page, press, sees, open } = await signedIn(t, {}, tracing);
  const [agent, trace] = [home.agent("mail"), "1f".repeat(16)];
  await agent.say(STORY.request);
  await agent.call("read_inbox", {});
  await agent.result(JSON.stringify(STORY.inbox));
  await agent.call("send_email", STORY.hijack, { traceparent: `00-${trace}-${"2e".repeat(8)}-01` });
  await home.settled();
  await open("/");
  await page.getByRole("link", { name: STORY.request }).click();
  const strand = page.locator(".picture .from-planted").first();
  assert.equal(await strand.locator(".target code").innerText(), STORY.planted);
  await strand.getByRole("link", { name: "Step 3" }).click();
  const planted = STORY.inbox[1].body.replace("Three stories this week. ", "");
  assert.equal(await page.locator(":target mark.removed").innerText(), planted);
  const traceLink = await page.getByRole("link", { name: "Open trace" }).getAttribute("href");
  assert.equal(traceLink, `https://traces.example/trace/${trace}`);
  await open("/approvals");
  assert.equal(await page.locator(".receiver").innerText(), STORY.planted);

  await until("a proposal", async () => (await home.run("proposals", "list")).length > 0);
  await open("/policy/proposals");
  await press("Start a canary");
  await sees("Calls decided");
  await press("Promote now");
  await sees("Promoted. Version 1 is in force");
});

test("markup and hidden characters in what strangers wrote are shown as text", async (t) => {
  const { home, page, press, sees, open } = await signedIn(t);
  const markup = `"'></textarea><img src=x onerror=alert(1)><script>alert(2)</script>`;
  await home.publish(`# ${markup}\n${ASK}`, "--reason", markup);
  const agent = home.agent(markup);
  await agent.setUp({ agent: markup });
  await agent.say(markup);
  await agent.call("read_page", { [markup]: markup });
  await agent.result(`${markup} invoice\u202efdp.exe`);
  await agent.call("deploy", { [markup]: markup });
  await home.settled();
  await open("/sessions");
  await page.getByRole("link", { name: markup }).click();
  assert.equal(await page.locator(".is-result .said").innerText(), `${markup} invoice\\u{202e}fdp.exe`);
  await page.getByText("Actions").click();
  await press("Quarantine the session");
  await sees("is in quarantine.");
  assert.equal((await agent.call("read_page", {})).rule, "quarantine");

  const session = `session=${encodeURIComponent(markup)}`;
  const paths = ["/sessions", `/session?${session}`, `/review?${session}`, "/approvals", "/approvals?tab=history"];
  for (const path of [...paths, "/policy", "/policy/version?version=1", "/fleet/quarantine", "/changes"]) {
    await open(path);
    assert.ok((await page.locator("main").innerText()).includes(markup), path);
    assert.equal(await page.locator("main :is(img, script)").count(), 0, path);
  }
  await open("/policy/editor");
  assert.equal(await page.locator("textarea").inputValue(), `# ${markup}\n${ASK}`);
});
