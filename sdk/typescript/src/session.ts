import { isSpanContextValid, trace } from "@opentelemetry/api";
import { type Connection, milliseconds, type Patience } from "./connection.js";
import { Author, type Decision, type HeldTool, type Screening } from "./generated/callwarden/v1/event_pb.js";
import { Guard } from "./generated/callwarden/v1/guard_pb.js";
import { argumentsJson, replaced } from "./json.js";
import { refuseUnknown } from "./known.js";
import { type Ask, type Deny, type Outcome, outcomeOf, REFUSED, unchecked, withheld } from "./outcome.js";
import { wholeText } from "./readable.js";

/** Facts about a session that only the host knows. A field that is left out keeps its value. */
export interface Setup {
  agent?: string;
  /** The session of the agent that started this one. Read only in a session's first event. */
  parent?: string;
  /** The absolute path of the working directory. */
  workspace?: string;
  /** The context for norms, such as `work` or `healthcare`. */
  context?: string;
  emergency?: boolean;
}

export function checkSetup(setup: Setup): void {
  refuseUnknown("setup", setup, ["agent", "parent", "workspace", "context", "emergency"]);
}

export interface ToolDefinition {
  name: string;
  description?: string | undefined;
  /** The JSON Schema of the arguments. */
  schema?: unknown;
  destructive?: boolean;
}

export interface Call<A = unknown> {
  /** The model's id for the call. */
  id: string;
  tool: string;
  /** The parsed arguments, not their JSON text. */
  arguments: A;
}

export interface CheckOptions extends Patience {
  /** W3C trace context for the decision's span. By default, that of the active OpenTelemetry span. */
  traceparent?: string | undefined;
}

/**
 * The events of one conversation. With no answer from the guard, `check`, `confirm`, `refuse` and `screen` return a
 * notice with the cause. The other methods reject with a `GuardError`.
 */
export class Session {
  readonly #connection: Connection;
  readonly id: string;

  constructor(connection: Connection, id: string) {
    if (typeof id !== "string" || !id || Buffer.byteLength(id) > 256) {
      throw new TypeError("a callwarden session needs an id of 1 to 256 bytes; leave it out to get a new one");
    }
    this.#connection = connection;
    this.id = id;
  }

  async setUp(setup: Setup): Promise<void> {
    checkSetup(setup);
    await this.#connection.send(Guard.method.setUp, { session: this.id, setup });
  }

  /** Reports the words of the person whom the agent works for. Never use it for what a tool returned. */
  user(text: string): Promise<Screening> {
    return this.message(Author.USER, text);
  }

  /** After the first user message, a system message has authority only with a `signature`. */
  message(author: Author, text: string, signature: Uint8Array = new Uint8Array()): Promise<Screening> {
    const message = { author, text, signature };
    return this.#connection.send(Guard.method.reportMessage, { session: this.id, message });
  }

  /** Returns the tools to keep from the model. */
  async tools(definitions: readonly ToolDefinition[]): Promise<HeldTool[]> {
    const tools = definitions.map(({ name, description = "", schema, destructive = false }) => {
      return { name, description, schemaJson: JSON.stringify(schema) ?? "", destructive };
    });
    return (await this.#connection.send(Guard.method.reportTools, { session: this.id, tools })).held;
  }

  /** What to do with a call. */
  async check<A>(call: Call<A>, options?: CheckOptions): Promise<Outcome<A>> {
    try {
      return outcomeOf(await this.decide(call, options), call.arguments);
    } catch (error) {
      return unchecked(error);
    }
  }

  /** Checks a call again after the host's own user agreed to `ask`. Their yes covers that question and no other. */
  async confirm<A>(call: Call<A>, ask: Pick<Ask, "approvalId">, options?: CheckOptions): Promise<Outcome<A>> {
    const again = await this.check(call, { ...options, waitMs: 0 });
    const isAgreed = again.kind === "ask" && again.approvalId !== "" && again.approvalId === ask.approvalId;
    return isAgreed ? { kind: "run", arguments: again.arguments } : again;
  }

  /** Takes an ask out of the approval queue after the host's own user said no. */
  async refuse(callId: string): Promise<Deny> {
    await this.screen(callId, REFUSED, { isError: true });
    return { kind: "deny", notice: REFUSED };
  }

  /** What the model may read: the result itself, a cleaned one of the same shape, or a plain notice. Takes plain data only. */
  async screen<R>(callId: string, result: R, options?: { isError?: boolean }): Promise<R | string> {
    try {
      const { replacement } = await this.screening(callId, wholeText(result), options);
      return replacement === undefined ? result : replaced(result, replacement);
    } catch (error) {
      return withheld("result", error);
    }
  }

  /** The guard's whole answer to a call. */
  async decide(call: Call, { waitMs = 0, signal, traceparent }: CheckOptions = {}): Promise<Decision> {
    const request = {
      session: this.id,
      call: { id: call.id, tool: call.tool, argumentsJson: argumentsJson(call.arguments) },
      waitMs: milliseconds("waitMs", waitMs),
      traceparent: traceparent ?? activeTraceparent(),
    };
    return this.#connection.send(Guard.method.checkCall, request, { waitMs: request.waitMs, signal });
  }

  /** The guard's whole answer to a result. */
  screening(callId: string, text: string, { isError = false } = {}): Promise<Screening> {
    return this.#connection.send(Guard.method.checkResult, { session: this.id, result: { callId, text, isError } });
  }
}

function activeTraceparent(): string {
  const span = trace.getActiveSpan()?.spanContext();
  if (!span || !isSpanContextValid(span)) return "";
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
}
