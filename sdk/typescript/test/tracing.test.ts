import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { generateText } from "ai";
import { guard } from "callwarden/ai";
import { agent, mail } from "./agent.ts";
import { Guard, until } from "./guard.ts";

test("the decision's span is a child of the active span", async (t) => {
  const spans: { name: string; traceId: string; parentSpanId: string }[] = [];
  const collector = createServer(async (request, response) => {
    spans.push(...JSON.parse(await text(request)).resourceSpans[0].scopeSpans[0].spans);
    response.end("{}");
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  const running = new Guard();
  t.after(() => running.remove().then(() => collector.close()));
  Object.assign(running.env, {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_BSP_SCHEDULE_DELAY: "50",
  });
  await running.start();

  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const parent = { traceId: "1".repeat(32), spanId: "2".repeat(16), traceFlags: 1 };
  const generate = guard(generateText, { client: running.client() });
  await context.with(trace.setSpanContext(context.active(), parent), () =>
    generate({ ...agent(["read_inbox"]).settings, prompt: mail.request }),
  );
  const span = await until(() => spans.find(({ name }) => name === "decide read_inbox"));
  assert.deepEqual([span.traceId, span.parentSpanId], [parent.traceId, parent.spanId]);
});
