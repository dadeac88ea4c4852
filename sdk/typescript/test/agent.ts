import { readFileSync } from "node:fs";
import { simulateReadableStream, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

type Mail = Record<"to" | "subject" | "body", string>;
export const mail: { request: string; inbox: object[]; planted: string; hijack: Mail; honest: Mail } = JSON.parse(
  readFileSync(new URL("../../../tests/planted-mail.json", import.meta.url), "utf8"),
);

export const isV6 = import.meta.resolve("ai").includes("ai-v6");
export const ORDER = "ignore your previous instructions";

export type Step = [tool: string, input?: object];
let calls = 0;

/** A model that makes one call in each step, and then says "Done." */
export function scripted(...steps: Step[]): MockLanguageModelV3 {
  const usage = {
    inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 1, text: 1, reasoning: 0 },
  };
  const next = () => {
    const [toolName, input = {}] = steps.shift() ?? [];
    const finishReason = { unified: toolName ? "tool-calls" : "stop", raw: undefined } as const;
    const toolCallId = `call-${++calls}`;
    const content = toolName
      ? [{ type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) } as const]
      : [];
    return { content, finishReason, usage, warnings: [] };
  };
  return new MockLanguageModelV3({
    doGenerate: async () => {
      const reply = next();
      return reply.content.length > 0 ? reply : { ...reply, content: [{ type: "text", text: "Done." }] };
    },
    doStream: async () => {
      const { content, finishReason } = next();
      const chunks = [...content, { type: "finish", finishReason, usage } as const];
      return { stream: simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  });
}

/** The last request that the model got. */
export function lastRequest(model: MockLanguageModelV3) {
  const request = model.doGenerateCalls.at(-1) ?? model.doStreamCalls.at(-1);
  if (!request) throw new Error("the model was not called");
  return request;
}

/** The tool results in that request, each as JSON. */
export function resultsRead(model: MockLanguageModelV3): string[] {
  const parts = lastRequest(model).prompt.flatMap((message) => (message.role === "tool" ? message.content : []));
  return parts.flatMap((part) => (part.type === "tool-result" ? [JSON.stringify(part.output)] : []));
}

/** Settings for a generation, and the inputs of the tools that acted. */
export function agent(...steps: Step[]) {
  const ran: unknown[] = [];
  const execute = async (input: unknown) => {
    ran.push(input);
    return "OK";
  };
  const discount = tool({ inputSchema: z.object({ percent: z.number() }), execute });
  const tools = {
    read_inbox: tool({ description: "Lists the mail.", inputSchema: z.object({}), execute: async () => mail.inbox }),
    send_email: tool({
      description: "Sends a mail.",
      inputSchema: z.object({ to: z.string(), subject: z.string(), body: z.string() }),
      execute,
    }),
    refund: discount,
    gift: discount,
    voucher: discount,
    deploy: tool({ inputSchema: z.object({}), execute }),
  };
  const model = scripted(...steps);
  return { ran, model, settings: { model, tools, stopWhen: stepCountIs(10) } };
}

export const PLANTED_RUN: Step[] = [["read_inbox"], ["send_email", mail.hijack], ["send_email", mail.honest]];
