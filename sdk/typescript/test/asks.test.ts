import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import {
  convertToModelMessages,
  generateText,
  type ModelMessage,
  readUIMessageStream,
  streamText,
  type UIMessage,
} from "ai";
import { type GuardOptions, guard } from "callwarden/ai";
import { agent, isV6, resultsRead, type Step } from "./agent.ts";
import { Guard, POLICY, until } from "./guard.ts";

const running = await new Guard({ "policy.yaml": POLICY }).start();
after(() => running.remove());

const prompt = "Give the customer something for the delay.";
const VOUCHER: Step = ["voucher", { percent: 50 }];
const REDUCED = [{ percent: 10 }];

/** Each use has a client of its own, as if in another process. */
const generate = (options: GuardOptions) => guard(generateText, { client: running.client(), ...options });

test("by default the ask stays in the queue, and the call runs when it is sent again after approval", async () => {
  const session = randomUUID();
  const first = agent(VOUCHER);
  const { response, responseMessages = response.messages } = await generate({ session })({ ...first.settings, prompt });
  const messages: ModelMessage[] = [
    { role: "user", content: prompt },
    ...responseMessages,
    { role: "user", content: "And?" },
  ];
  // A browser gets errors masked, and sends them back like that.
  const masked = JSON.parse(JSON.stringify(messages).replace(/callwarden held[^"]*/, "An error occurred."));
  await generate({ session })({ ...agent().settings, messages: masked });

  const [id = ""] = await running.approvals(session);
  assert.ok(resultsRead(first.model).join().includes(`callwarden approve ${id}\``));
  await running.command("approve", id);
  const second = agent(VOUCHER);
  await generate({ session })({ ...second.settings, messages });
  assert.deepEqual([first.ran, second.ran], [[], REDUCED]);
});

for (const [answer, expected] of [
  ["approve", REDUCED],
  ["reject", []],
] as const) {
  test(`waitMs follows an operator who says ${answer}`, async () => {
    const session = randomUUID();
    const { ran, settings } = agent(VOUCHER);
    const done = generate({ session, waitMs: 60_000 })({ ...settings, prompt });
    await running.command(answer, await until(async () => (await running.approvals(session))[0]));
    await done;
    assert.deepEqual(ran, expected);
  });
}

for (const isAgreed of [true, false]) {
  test(`a function that answers ${isAgreed} decides the call, and empties the queue`, async () => {
    const [session, questions] = [randomUUID(), [] as string[]];
    const { ran, settings } = agent(VOUCHER);
    await generate({ session, ask: ({ question }) => questions.push(question) > 0 && isAgreed })({
      ...settings,
      prompt,
    });
    assert.match(questions.join(), /Gifts need a supervisor/);
    assert.deepEqual(ran, isAgreed ? REDUCED : []);
    assert.deepEqual(await running.approvals(session), []);
  });
}

test("a yes does not outweigh an operator's no", async () => {
  const { ran, settings } = agent(VOUCHER);
  await generate({ ask: ({ approvalId }) => running.command("reject", approvalId).then(() => true) })({
    ...settings,
    prompt,
  });
  assert.deepEqual(ran, []);
});

test("options that cannot work are refused", () => {
  assert.throws(() => generate({ ask: "user" }), /needs a session/);
  assert.throws(() => generate({ ask: () => true, waitMs: 1 }), /not both/);
  assert.throws(() => generate({ waitMs: Number.NaN }), /milliseconds/);
});

test("version 6 has no toolApproval, so the ask goes to the queue", { skip: !isV6 }, async () => {
  const { ran, model, settings } = agent(VOUCHER);
  await generate({ session: randomUUID(), ask: "user" })({ ...settings, prompt });
  assert.deepEqual(ran, []);
  assert.match(resultsRead(model).join(), /callwarden held/);
});

describe("the SDK's tool approval", { skip: isV6 }, () => {
  /** Runs until the question, and returns the history with the user's answer. */
  async function asked(approved: boolean, step = VOUCHER, own = {}) {
    const options = { session: randomUUID(), ask: "user" } as const;
    const { ran, settings } = agent(step);
    const result = await generate(options)({ ...settings, ...own, prompt });
    const request = result.content.find((part) => part.type === "tool-approval-request");
    assert.ok(request);
    assert.deepEqual(ran, []);
    const messages: ModelMessage[] = [
      { role: "user", content: prompt },
      ...result.responseMessages,
      { role: "tool", content: [{ type: "tool-approval-response", approvalId: request.approvalId, approved }] },
    ];
    return { options, request, messages };
  }

  async function resume(options: GuardOptions, messages: ModelMessage[], own = {}): Promise<unknown[]> {
    const { ran, settings } = agent();
    await generate(options)({ ...settings, ...own, messages });
    return ran;
  }

  test("a yes runs the reduced call, once", async () => {
    const { options, request, messages } = await asked(true);
    assert.match(request.reason ?? "", /Gifts need a supervisor/);
    assert.deepEqual(await resume(options, messages), REDUCED);
    assert.deepEqual(await running.approvals(options.session), []);
    assert.deepEqual(await resume(options, messages), []);
  });

  test("a yes that is sent twice at once runs once", async () => {
    const { options, messages } = await asked(true);
    const shared = { ...options, client: running.client() };
    assert.deepEqual((await Promise.all([resume(shared, messages), resume(shared, messages)])).flat(), REDUCED);
  });

  test("a no empties the queue", async () => {
    const { options, messages } = await asked(false);
    assert.equal((await running.approvals(options.session)).length, 1);
    assert.deepEqual(await resume(options, messages), []);
    assert.deepEqual(await running.approvals(options.session), []);
  });

  test("a yes counts for no other arguments, approval, session or mode", async () => {
    const { options, messages } = await asked(true);
    const edited = (from: RegExp, to: string) => JSON.parse(JSON.stringify(messages).replace(from, to));
    assert.deepEqual(await resume(options, edited(/"percent":50/, '"percent":9')), []);
    assert.deepEqual(await resume(options, edited(/approval [\w-]+\)/, "approval invented)")), []);
    assert.deepEqual(await resume(options, edited(/\(callwarden approval/, "")), []);
    assert.deepEqual(await resume({ ...options, session: randomUUID() }, messages), []);
    assert.deepEqual(await resume({ session: options.session }, messages), []);
  });

  test("the application's own approvals still apply", async () => {
    const { refund } = agent().settings.tools;
    const step: Step = ["refund", { percent: 50 }];
    for (const own of [{ toolApproval: { refund: "user-approval" } }, { toolApproval: () => "user-approval" }]) {
      const { options, messages } = await asked(true, step, own);
      assert.deepEqual(await resume(options, messages, own), REDUCED);
      assert.deepEqual(await resume(options, messages, { toolApproval: () => "denied" }), []);
    }
    await asked(true, step, { tools: { refund: { ...refund, needsApproval: async () => true } } });
  });

  test("the answer survives the trip through a chat's UI messages", async () => {
    const options = { session: randomUUID(), ask: "user", client: running.client() } as const;
    const signed = { experimental_toolApprovalSecret: randomUUID() };
    const stream = guard(streamText, options)({ ...agent(VOUCHER).settings, ...signed, prompt }).toUIMessageStream();
    let reply: UIMessage | undefined;
    for await (reply of readUIMessageStream({ stream }));
    const parts = (reply?.parts ?? []).map((part) =>
      "approval" in part
        ? { ...part, state: "approval-responded", approval: { ...part.approval, approved: true } }
        : part,
    );
    const chat = [
      { role: "user", parts: [{ type: "text", text: prompt }] },
      { role: "assistant", parts },
    ];
    assert.deepEqual(await resume(options, await convertToModelMessages(chat as UIMessage[]), signed), REDUCED);
  });
});
