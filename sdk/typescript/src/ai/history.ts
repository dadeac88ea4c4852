import type { Instructions, ModelMessage } from "ai";
import { Author } from "../generated/callwarden/v1/event_pb.js";
import { textOf } from "./content.js";
import type { Conversation } from "./conversation.js";

export function instructionTexts(instructions: Instructions | undefined): string[] {
  return [instructions ?? []].flat().map((it) => (typeof it === "string" ? it : it.content));
}

/**
 * Queues what the session has not had of a generation's input.
 *
 * A named session has had every message that the assistant has answered, from this process or another. To report one
 * again would renew its authority: one request would cover a second payment. A result has no authority, so it is
 * reported unless this process knows that it was checked.
 */
export function reportHistory(
  conversation: Conversation,
  instructions: string[],
  history: ModelMessage[],
  isNamed: boolean,
) {
  const lastReply = history.findLastIndex(({ role }) => role === "assistant");
  const hasBegun = history.some(({ role }, index) => role === "user" && index < lastReply);
  const answered = isNamed && hasBegun ? lastReply : -1;

  const isFirstSight = conversation.isNew("history");
  for (const text of instructions) {
    const isNew = conversation.isNew("system", text);
    if (isNew && !(isFirstSight && answered >= 0)) conversation.message(Author.SYSTEM, text);
  }
  history.forEach((message, index) => {
    if (message.role === "tool") {
      for (const part of message.content) if (part.type === "tool-result") conversation.result(part, "history");
    } else if (message.role === "system") {
      if (conversation.isNew("system", message.content) && index > answered) {
        conversation.message(Author.SYSTEM, message.content);
      }
    } else if (message.role === "user" && index > answered) {
      const text = textOf(message.content);
      // Its place tells a retry of the same generation from a user who says "yes" once more.
      const place = [String(index), textOf(history[index - 1]?.content ?? "")];
      if (text && conversation.isNew("user", ...place, text)) conversation.message(Author.USER, text);
    }
  });
}
