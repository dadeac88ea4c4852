import type { Client } from "../client.js";
import { milliseconds } from "../connection.js";
import { refuseUnknown } from "../known.js";
import type { Ask } from "../outcome.js";
import { type Call, checkSetup, type Setup } from "../session.js";

export interface GuardOptions {
  /** The conversation's id. Without one, each generation is a session of its own. */
  session?: string | undefined;
  setup?: Setup | undefined;
  /** On an ask, wait this long for a person to answer in the approval queue. */
  waitMs?: number | undefined;
  /** Puts an ask to your own user: through the SDK's tool approval, or through a function that returns their answer. */
  ask?: "user" | ((ask: Ask, call: Call) => boolean | PromiseLike<boolean>) | undefined;
  /** By default, one that is set up from the environment at first use. */
  client?: Client | undefined;
}

export function checkOptions(options: GuardOptions): void {
  refuseUnknown("guard()", options, ["session", "setup", "waitMs", "ask", "client"]);
  const { session, setup, waitMs = 0, ask } = options;
  if (setup !== undefined) checkSetup(setup);
  if (ask !== undefined && ask !== "user" && typeof ask !== "function") {
    throw new TypeError('ask must be "user" or a function');
  }
  if (milliseconds("waitMs", waitMs) > 0 && ask) {
    throw new TypeError("set waitMs for the approval queue or ask for your own user, not both");
  }
  if (ask === "user" && session === undefined) {
    throw new TypeError('ask: "user" needs a session, since the answer comes in a later generation');
  }
}
