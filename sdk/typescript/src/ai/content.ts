import type { ToolResultPart } from "ai";
import { resultText } from "../json.js";

/** The text of a message, without its files. */
export function textOf(content: string | readonly { type: string; text?: string }[]): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

/** The text that a tool gave the model. */
export function outputText(output: ToolResultPart["output"]): string {
  if (output.type === "execution-denied") return "";
  return output.type === "content" ? textOf(output.value) : resultText(output.value);
}

export function isError(output: { type: string }): boolean {
  return output.type === "error-text" || output.type === "error-json";
}
