import { AsyncLocalStorage } from "node:async_hooks";
import type { Turn } from "./turn.js";

const current = new AsyncLocalStorage<RunningTool>();

/** The tool that the calling code is part of. Work that outlives a tool, such as a queue that it started, is not. */
export function runningTool(): RunningTool | undefined {
  const tool = current.getStore();
  return tool?.hasEnded ? undefined : tool;
}

/** Marks a tool's code, so that a guarded generation inside it knows its parent. */
export class RunningTool {
  hasEnded = false;

  constructor(readonly turn: Turn) {}

  within<T>(code: () => T): T {
    return current.run(this, code);
  }

  /** A generator's code runs in the context of whoever resumes it. */
  stream(stream: AsyncIterable<unknown>): AsyncIterable<unknown> {
    const inner = stream[Symbol.asyncIterator]();
    const next = () => this.within(() => inner.next());
    return { [Symbol.asyncIterator]: () => ({ next, return: inner.return?.bind(inner) }) };
  }
}
