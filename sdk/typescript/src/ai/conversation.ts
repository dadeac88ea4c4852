import { createHash } from "node:crypto";
import type { ToolResultPart } from "ai";
import type { Client } from "../client.js";
import { GuardError } from "../connection.js";
import type { Author, Screening } from "../generated/callwarden/v1/event_pb.js";
import { gistOfNotice, withheld } from "../outcome.js";
import type { Session, Setup, ToolDefinition } from "../session.js";
import { isError, outputText } from "./content.js";

/** A result that the model is to read. */
export interface Reading {
  isChecked: boolean;
  replacement?: string | undefined;
}

const CLEAR: Reading = { isChecked: true };

/** The named conversations that a process remembers, for each client. One that is forgotten goes on as after a restart. */
const REMEMBERED = 1000;
const named = new WeakMap<Client, Map<string, Conversation>>();

/** What a session has been told, and what it is still owed. Reports go out in order, and wait while the guard is away. */
export class Conversation {
  /** Replacements for messages, by their text. */
  readonly replacements = new Map<string, string>();
  readonly #seen = new Set<string>();
  readonly #readings = new Map<string, Reading>();
  readonly #outputs = new WeakMap<object, Reading>();
  /** The digests of the definitions that the model may read, by name. */
  readonly #tools = new Map<string, string>();
  readonly #owed: (() => Promise<unknown>)[] = [];
  #flushing: Promise<void> | undefined;
  #setup = "{}";

  private constructor(readonly session: Session) {}

  static of(client: Client, id: string | undefined): Conversation {
    if (id === undefined) return new Conversation(client.session());
    const known = named.get(client) ?? new Map<string, Conversation>();
    named.set(client, known);
    const conversation = known.get(id) ?? new Conversation(client.session(id));
    // A Map keeps its order of insertion, so the first key is the one used longest ago.
    known.delete(id);
    known.set(id, conversation);
    if (known.size > REMEMBERED) known.delete(known.keys().next().value as string);
    return conversation;
  }

  /** True only the first time that it gets this key. */
  isNew(...key: string[]): boolean {
    return this.#seen.size < this.#seen.add(digest(key)).size;
  }

  setUp(setup: Setup): void {
    const json = JSON.stringify(setup);
    if (json !== this.#setup) this.#owed.push(() => this.session.setUp(setup));
    this.#setup = json;
  }

  message(author: Author, text: string): void {
    this.#owed.push(async () => {
      const replacement = await replacementFrom(this.session.message(author, text), "message");
      if (replacement !== undefined) this.replacements.set(text, replacement);
    });
  }

  refusal(callId: string): void {
    this.#owed.push(() => this.session.refuse(callId));
  }

  /** Queues a result, unless the session has had it. */
  result({ toolCallId, output }: Pick<ToolResultPart, "toolCallId" | "output">, from: "history" | "step"): Reading {
    // Every step replays the same objects. To read them again would make a generation's cost quadratic.
    const known = this.#outputs.get(output);
    if (known) return known;
    const text = outputText(output);
    const key = digest([toolCallId, text]);
    // A step's errors were checked as they were thrown, or are the SDK's own, about the model's input.
    const needsCheck = text !== "" && (from === "history" || !isError(output));
    const reading = this.#readings.get(key) ?? (needsCheck ? this.#read(toolCallId, text, isError(output)) : CLEAR);
    this.#readings.set(key, reading);
    this.#outputs.set(output, reading);
    return reading;
  }

  #read(callId: string, text: string, isError: boolean): Reading {
    // A notice quotes the planted text that it warns of, so it must not be reported. But anyone can imitate one.
    const gist = isError && gistOfNotice(text);
    if (gist) return { isChecked: true, replacement: gist };
    const reading: Reading = { isChecked: false };
    // A browser sends a notice back masked. Under the call's own id, that would close its entry in the approval queue.
    const id = isError ? `earlier:${callId}` : callId;
    this.#owed.push(async () => {
      reading.replacement = await replacementFrom(this.session.screening(id, text, { isError }), "result");
      reading.isChecked = true;
    });
    return reading;
  }

  /** Notes text that the model may read as a call's result, so that its replays are not reported. */
  cleared(callId: string, text: string): void {
    this.#readings.set(digest([callId, text]), CLEAR);
  }

  /** Reports the definitions that are new or changed, and returns the names to keep from the model. */
  async held(definitions: ToolDefinition[]): Promise<Set<string>> {
    const all = definitions.map((tool) => ({ tool, digest: digest([JSON.stringify(tool)]) }));
    const due = all.filter(({ tool, digest }) => this.#tools.get(tool.name) !== digest);
    if (due.length === 0) return new Set();
    const held = new Set((await this.session.tools(due.map(({ tool }) => tool))).map(({ name }) => name));
    // A held one is sent again at each step, since a new policy may release it.
    for (const { tool, digest } of due) this.#tools.set(tool.name, held.has(tool.name) ? "" : digest);
    return held;
  }

  /** Sends what is owed. Until that succeeds the guard cannot judge a call. */
  async flush(): Promise<void> {
    while (this.#owed.length > 0) {
      this.#flushing ??= this.#sendFirst().finally(() => {
        this.#flushing = undefined;
      });
      await this.#flushing;
    }
  }

  async #sendFirst(): Promise<void> {
    await this.#owed[0]?.();
    this.#owed.shift();
  }
}

async function replacementFrom(screening: Promise<Screening>, what: string): Promise<string | undefined> {
  try {
    return (await screening).replacement;
  } catch (error) {
    // No later attempt would do better, and the reports behind it must not wait for ever.
    if (error instanceof GuardError && error.kind === "too-large") return withheld(what, error);
    throw error;
  }
}

function digest(parts: string[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest("base64");
}
