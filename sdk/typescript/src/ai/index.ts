import { type generateText, type streamText, ToolLoopAgent, type ToolLoopAgentSettings } from "ai";
import { approvals } from "./approvals.js";
import { guardModel } from "./model.js";
import { checkOptions, type GuardOptions } from "./options.js";
import { guardTools } from "./tools.js";
import { type Settings, Turn } from "./turn.js";

export type { GuardOptions } from "./options.js";
export { Notice } from "./tools.js";

type Guardable = typeof generateText | typeof streamText | Pick<ToolLoopAgent, "version" | "id">;

/** Puts `generateText`, `streamText` or a `ToolLoopAgent` behind the guard. The original stays as it is. */
export function guard<T extends Guardable>(target: T, options: GuardOptions = {}): T {
  checkOptions(options);
  if (typeof target === "function") {
    const generate = target as (settings: unknown) => unknown;
    return ((settings: Settings) => generate(guarded(settings, options))) as unknown as T;
  }
  const own = (target as unknown as { settings?: ToolLoopAgentSettings }).settings;
  if (!own) throw new TypeError("guard() takes generateText, streamText or a ToolLoopAgent");
  const prepareCall = async (call: never) => guarded(((await own.prepareCall?.(call)) ?? call) as Settings, options);
  return new ToolLoopAgent({ ...own, prepareCall } as never) as unknown as T;
}

function guarded(settings: Settings, options: GuardOptions): Settings {
  const turn = new Turn(settings, options);
  const ownStep = settings.prepareStep ?? settings.experimental_prepareStep;
  return {
    ...settings,
    ...(settings.tools && { tools: guardTools(settings.tools, turn) }),
    ...(options.ask === "user" && { toolApproval: approvals(settings, turn) }),
    async prepareStep(step) {
      const own = await ownStep?.(step);
      turn.begin(own?.instructions ?? own?.system);
      turn.steer(step.experimental_steeringMessages ?? []);
      return { ...own, model: guardModel(own?.model ?? step.model, turn.conversation) };
    },
  };
}
