import { type Decision, Verdict } from "./generated/callwarden/v1/event_pb.js";
import { reduce } from "./json.js";

/** A decision, as what the host must do. */
export type Outcome<A = unknown> = Run<A> | Ask<A> | Deny;

export interface Run<A = unknown> {
  kind: "run";
  /** What to run the call with: its own arguments, or the reduced ones. */
  arguments: A;
}

export interface Ask<A = unknown> {
  kind: "ask";
  approvalId: string;
  /** For a person: what goes to whom, and why it is held. */
  question: string;
  /** What will run if they agree. */
  arguments: A;
  /** For the model, where the host can neither ask its user nor wait. */
  notice: string;
}

export interface Deny {
  kind: "deny";
  /** For the model, as the call's result. */
  notice: string;
}

export const REFUSED = "callwarden denied this call: the user refused it. Go on without it.";

export function outcomeOf<A>(decision: Decision, own: A): Outcome<A> {
  const { verdict, rule, reason, approvalId, argumentsJson } = decision;
  const reduced = () => (argumentsJson ? reduce(own, argumentsJson) : own);
  if (verdict === Verdict.ALLOW) return { kind: "run", arguments: own };
  if (verdict === Verdict.DEGRADE && argumentsJson) return { kind: "run", arguments: reduced() };
  if (verdict !== Verdict.ASK) return { kind: "deny", notice: `callwarden denied this call (${rule}). ${reason}` };
  const notice = `callwarden held this call. ${reason} A person can allow it with \`callwarden approve ${approvalId}\`.`;
  return { kind: "ask", approvalId, question: decision.question || reason, arguments: reduced(), notice };
}

export function unchecked(error: unknown): Deny {
  return { kind: "deny", notice: `callwarden denied this call, since it cannot be checked: ${causeOf(error)}.` };
}

export function withheld(what: string, error: unknown): string {
  return `callwarden withheld this ${what}: ${causeOf(error)}.`;
}

/** If the text reads as the notice for a call that did not run: its fixed words and its approval, without the rest. */
export function gistOfNotice(text: string): string | undefined {
  const opening = /^callwarden (held|denied) this call/.exec(text)?.[0];
  const advice = / A person can allow it with `callwarden approve [\da-f-]{1,64}`\.$/.exec(text.slice(-128))?.[0];
  return opening && `${opening}.${advice ?? ""}`;
}

function causeOf(error: unknown): string {
  // Further lines, as in JSON's error about a cycle, can quote the unchecked value.
  return (error instanceof Error ? error.message : String(error)).split("\n", 1).join("");
}
