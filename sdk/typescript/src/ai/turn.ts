import type { Instructions, ModelMessage, PrepareStepFunction, ToolApprovalConfiguration, ToolSet } from "ai";
import { Client } from "../client.js";
import { Author } from "../generated/callwarden/v1/event_pb.js";
import { argumentsJson } from "../json.js";
import { type Outcome, unchecked } from "../outcome.js";
import type { Call } from "../session.js";
import { textOf } from "./content.js";
import { Conversation } from "./conversation.js";
import { instructionTexts, reportHistory } from "./history.js";
import type { GuardOptions } from "./options.js";
import { runningTool } from "./running.js";

/** The settings of a generation that the adapter reads or replaces. */
export interface Settings {
  instructions?: Instructions;
  system?: Instructions;
  prompt?: string | ModelMessage[];
  messages?: ModelMessage[];
  tools?: ToolSet;
  toolApproval?: ToolApprovalConfiguration<ToolSet, never>;
  prepareStep?: PrepareStepFunction<ToolSet>;
  experimental_prepareStep?: PrepareStepFunction<ToolSet>;
}

let defaultClient: Client | undefined;

/** One generation, with all its steps. */
export class Turn {
  readonly conversation: Conversation;
  readonly history: ModelMessage[];
  readonly #client: Client;
  readonly #settings: Settings;
  readonly #options: GuardOptions;
  readonly #isNamed: boolean;
  readonly #steered = new WeakSet<ModelMessage>();
  readonly #decided = new Map<string, Outcome>();
  #hasBegun = false;

  constructor(settings: Settings, options: GuardOptions) {
    // A generation inside a tool is a sub-agent: a model wrote its prompt, which must not pass for the user's words.
    const outer = runningTool()?.turn;
    if (!options.client && !outer) defaultClient ??= new Client();
    this.#client = options.client ?? (outer ? outer.#client : (defaultClient as Client));
    const parent = outer && outer.#client === this.#client ? outer.conversation.session.id : undefined;
    const id = options.session === parent ? undefined : options.session;

    this.#settings = settings;
    this.#options = options;
    this.#isNamed = id !== undefined;
    this.history = settings.messages ?? (Array.isArray(settings.prompt) ? settings.prompt : []);
    this.conversation = Conversation.of(this.#client, id);
    this.conversation.setUp({ ...(parent && { parent }), ...options.setup });
  }

  /** Queues the generation's input, once, and any instructions that a step has in place of its own. */
  begin(ofStep?: Instructions): void {
    const { instructions, system, prompt } = this.#settings;
    if (this.#hasBegun) {
      reportHistory(this.conversation, instructionTexts(ofStep), [], this.#isNamed);
      return;
    }
    this.#hasBegun = true;
    reportHistory(this.conversation, instructionTexts(ofStep ?? instructions ?? system), this.history, this.#isNamed);
    if (typeof prompt === "string") this.conversation.message(Author.USER, prompt);
  }

  /** Queues what the user says during the generation. Other user messages that appear then are not the user's. */
  steer(messages: readonly ModelMessage[]): void {
    for (const message of messages.filter((it) => !this.#steered.has(it))) {
      this.#steered.add(message);
      this.conversation.message(Author.USER, textOf(message.content));
    }
  }

  /** Decides a call ahead of its execution. `agreed` is the approval that the user said yes to. */
  async decide(call: Call, agreed?: string): Promise<Outcome> {
    const outcome = await this.#check(call, agreed);
    this.#decided.set(keyOf(call), outcome);
    return outcome;
  }

  /** What to do with a call that the SDK is about to execute. */
  async admit(call: Call, signal: AbortSignal | undefined): Promise<Outcome> {
    const early = this.#decided.size > 0 && this.#decided.get(keyOf(call));
    if (early) {
      this.#decided.delete(keyOf(call));
      return early;
    }
    const outcome = await this.#check(call, undefined, signal);
    const { ask } = this.#options;
    if (outcome.kind !== "ask" || typeof ask !== "function") return outcome;
    const isAgreed = (await ask(outcome, call)) === true;
    return isAgreed ? this.#check(call, outcome.approvalId, signal) : this.conversation.session.refuse(call.id);
  }

  async #check(call: Call, agreed: string | undefined, signal?: AbortSignal): Promise<Outcome> {
    const { conversation } = this;
    try {
      // A call that a user approved runs ahead of the first step.
      this.begin();
      await conversation.flush();
    } catch (error) {
      return unchecked(error);
    }
    if (agreed === undefined) return conversation.session.check(call, { waitMs: this.#options.waitMs, signal });
    const outcome = await conversation.session.confirm(call, { approvalId: agreed }, { signal });
    // The guard's question stays open until the result arrives, so a yes that is sent twice could run twice.
    const isUsed = outcome.kind === "run" && !conversation.isNew("approval", agreed);
    return isUsed ? { kind: "deny", notice: "callwarden denied this call: its approval has been used." } : outcome;
  }
}

function keyOf(call: Call): string {
  return argumentsJson([call.id, call.tool, call.arguments]);
}
