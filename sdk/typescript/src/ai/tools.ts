import type { Tool, ToolExecutionOptions, ToolSet } from "ai";
import { replaced, resultText } from "../json.js";
import { withheld } from "../outcome.js";
import { RunningTool } from "./running.js";
import type { Turn } from "./turn.js";

/**
 * The tool error that stands for a call that did not run, or for a result that the model may not read. As an error it
 * bypasses the tool's `toModelOutput`, which expects the tool's own output.
 */
export class Notice extends Error {
  override readonly name = "Notice";

  override toString(): string {
    return this.message;
  }
}

type Options = ToolExecutionOptions<unknown>;

export function guardTools(tools: ToolSet, turn: Turn): ToolSet {
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guardTool(name, tool, turn)]));
}

function guardTool(name: string, tool: Tool, turn: Turn): Tool {
  const own = tool.execute;
  if (!own) return tool;

  /** Yields the tool's preliminary results, which the model never reads, and returns its checked last one. */
  async function* run(input: unknown, options: Options): AsyncGenerator<unknown, { output: unknown; last: unknown }> {
    const { toolCallId: id, abortSignal } = options;
    const outcome = await turn.admit({ id, tool: name, arguments: input }, abortSignal);
    abortSignal?.throwIfAborted();
    if (outcome.kind !== "run") throw notice(turn, id, outcome.notice);
    const running = new RunningTool(turn);
    let last: unknown;
    try {
      last = await running.within(() => own?.call(tool, outcome.arguments, options));
      if (isStream(last)) {
        const stream = running.stream(last);
        last = undefined;
        for await (last of stream) yield last;
      }
    } catch (error) {
      throw await screenError(turn, id, error);
    } finally {
      running.hasEnded = true;
    }
    return { output: await screenOutput(turn, id, last), last };
  }

  async function* streaming(input: unknown, options: Options) {
    const { output, last } = yield* run(input, options);
    if (output !== last) yield output;
  }

  async function plain(input: unknown, options: Options) {
    const steps = run(input, options);
    for (;;) {
      const step = await steps.next();
      if (step.done) return step.value.output;
    }
  }

  // The SDK tells the two apart by what `execute` returns at once, which is before the tool may run.
  const isStreaming = Object.prototype.toString.call(own) === "[object AsyncGeneratorFunction]";
  return { ...tool, execute: isStreaming ? streaming : plain } as Tool;
}

function isStream(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}

async function screenOutput(turn: Turn, id: string, output: unknown): Promise<unknown> {
  const { conversation } = turn;
  let text: string;
  let replacement: string | undefined;
  try {
    text = resultText(output);
    ({ replacement } = await conversation.session.screening(id, text));
  } catch (error) {
    throw notice(turn, id, withheld("result", error));
  }
  if (replacement === undefined) {
    conversation.cleared(id, text);
    return output;
  }
  const cleaned = replaced(output, replacement);
  if (typeof cleaned !== typeof output) throw notice(turn, id, replacement);
  conversation.cleared(id, resultText(cleaned));
  return cleaned;
}

function notice({ conversation }: Turn, id: string, message: string): Notice {
  conversation.cleared(id, message);
  return new Notice(message);
}

async function screenError({ conversation }: Turn, id: string, error: unknown): Promise<unknown> {
  // What the SDK gives the model: version 7 calls `toString`, and version 6 takes the message.
  const shown = error instanceof Error ? String(error) : resultText(error);
  const text = error instanceof Error && !shown.includes(error.message) ? `${shown}\n${error.message}` : shown;
  const read = await conversation.session.screen(id, text, { isError: true });
  conversation.cleared(id, read);
  return read === text ? error : new Notice(read, { cause: error });
}
