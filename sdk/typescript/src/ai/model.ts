import { gateway, type LanguageModel, type LanguageModelMiddleware, type ToolResultPart, wrapLanguageModel } from "ai";
import { withheld } from "../outcome.js";
import { isError, textOf } from "./content.js";
import type { Conversation, Reading } from "./conversation.js";

type Params = Awaited<ReturnType<NonNullable<LanguageModelMiddleware["transformParams"]>>>;
type Message = Params["prompt"][number];
type ToolPart = Extract<Message, { role: "tool" }>["content"][number];
type Definition = NonNullable<Params["tools"]>[number];

/** The last stop before the model, where the prompt and the tool definitions are as it will read them. */
export function guardModel(model: LanguageModel, conversation: Conversation): LanguageModel {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  return wrapLanguageModel({
    model: typeof model === "string" ? provider.languageModel(model) : model,
    middleware: { transformParams: ({ params }) => screen(params, conversation) },
  });
}

async function screen(params: Params, conversation: Conversation): Promise<Params> {
  const readings = readingsOf(params.prompt, conversation);
  let tools = params.tools;
  let failure: unknown;
  try {
    await conversation.flush();
    const held = await conversation.held((tools ?? []).map(definitionOf));
    tools = tools?.filter(({ name }) => !held.has(name));
  } catch (error) {
    failure = error;
    // The names stay, so that the model can tell its user why it cannot use them.
    const description = withheld("tool's definition", error);
    tools = tools?.map(({ name }) => ({ type: "function", name, description, inputSchema: { type: "object" } }));
  }

  const cleanResult = (part: ToolPart): ToolPart => {
    const reading = readings.get(part);
    const value = reading?.isChecked === false ? withheld("result", failure) : reading?.replacement;
    if (value === undefined || part.type !== "tool-result") return part;
    return { ...part, output: { type: isError(part.output) ? "error-text" : "text", value } };
  };
  const clean = (message: Message): Message => {
    if (message.role === "tool") return { ...message, content: message.content.map(cleanResult) };
    if (message.role === "assistant" || conversation.replacements.size === 0) return message;
    const text = conversation.replacements.get(textOf(message.content));
    if (text === undefined) return message;
    if (message.role === "system") return { ...message, content: text };
    return { ...message, content: [{ type: "text", text }, ...message.content.filter(({ type }) => type !== "text")] };
  };
  return { ...params, tools, prompt: params.prompt.map(clean) };
}

/** Queues the results that the guard has not seen in this form, such as those that `toModelOutput` wrote. */
function readingsOf(prompt: Message[], conversation: Conversation): Map<object, Reading> {
  const parts = prompt.flatMap((message) => (message.role === "tool" ? message.content : []));
  const results = parts.filter((part) => part.type === "tool-result");
  return new Map(results.map((part) => [part, conversation.result(part as ToolResultPart, "step")]));
}

function definitionOf(tool: Definition) {
  if (tool.type !== "function") return { name: tool.name };
  return { name: tool.name, description: tool.description, schema: tool.inputSchema };
}
