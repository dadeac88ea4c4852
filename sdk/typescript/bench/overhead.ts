// The time that the client and the adapter add to a tool call, with a real guard and a model that answers at once.
import { generateText, stepCountIs, tool } from "ai";
import { guard } from "callwarden/ai";
import { z } from "zod";
import { type Step, scripted } from "../test/agent.ts";
import { Guard } from "../test/guard.ts";

const CALLS = 10;
const prompt = "List the open orders.";
const running = await new Guard().start();
const client = running.client();

/** The median milliseconds for each call. The contenders take turns, so that noise reaches all alike. */
async function race(rounds: number, contenders: (() => Promise<unknown>)[]): Promise<number[]> {
  const times = contenders.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) {
      const start = performance.now();
      await contender();
      times[index]?.push((performance.now() - start) / CALLS);
    }
  }
  return times.map((list) => list.sort((a, b) => a - b)[rounds >> 1] ?? Number.NaN);
}

async function measure(orders: number, rounds: number) {
  const result = Array.from({ length: orders }, (_, id) => ({
    id,
    status: "open",
    note: "Two boxes, left at the desk.",
  }));
  const tools = { list_orders: tool({ inputSchema: z.object({}), execute: () => result }) };
  const through = (generate: typeof generateText) => () => {
    const model = scripted(...Array<Step>(CALLS).fill(["list_orders"]));
    return generate({ model, tools, prompt, stopWhen: stepCountIs(CALLS + 1) });
  };
  const byClient = async () => {
    const session = client.session();
    await session.user(prompt);
    for (let call = 0; call < CALLS; call++) {
      const outcome = await session.check({ id: `c${call}`, tool: "list_orders", arguments: {} });
      const read = await session.screen(`c${call}`, result);
      if (outcome.kind !== "run" || read !== result) throw new Error("the guard did not pass the call and its result");
    }
  };
  const contenders = [byClient, through(generateText), through(guard(generateText, { client }))];
  const [alone = 0, bare = 0, guarded = 0] = await race(rounds, contenders);
  const rounded = (ms: number) => Number(ms.toFixed(2));
  return {
    "result bytes": JSON.stringify(result).length,
    "client adds": rounded(alone),
    "SDK alone": rounded(bare),
    "adapter adds": rounded(guarded - bare),
  };
}

try {
  console.log(`Milliseconds for each call and its result, the guard's work included, in runs of ${CALLS} calls:`);
  console.table([await measure(2, 201), await measure(250, 41), await measure(8000, 5)]);
} finally {
  await running.remove();
}
