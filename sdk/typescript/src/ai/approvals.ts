import type { ModelMessage, SingleToolApprovalFunction, ToolApprovalStatus } from "ai";
import type { Call } from "../session.js";
import type { Settings, Turn } from "./turn.js";

/**
 * The guard's approval id travels in the request's reason, so that any process can take the answer. The client can
 * edit that text, but only the guard's open question on this very call has an id that counts.
 */
const APPROVAL_ID = /\(callwarden approval (\S+)\)$/;

type ForTool = SingleToolApprovalFunction<unknown, unknown, never>;

/** The SDK's `toolApproval`, with the guard's asks added to the application's own. */
export function approvals({ tools = {}, toolApproval: own }: Settings, turn: Turn): Settings["toolApproval"] {
  const answers = answersIn(turn.history);
  for (const [callId, { approvalId, approved }] of answers) {
    if (!approved && approvalId && turn.conversation.isNew("refusal", approvalId)) turn.conversation.refusal(callId);
  }

  async function combine(call: Call, status: ToolApprovalStatus): Promise<ToolApprovalStatus> {
    const type = typeof status === "object" ? status.type : status;
    if (type === "denied" || !tools[call.tool]?.execute) return status;
    const answer = answers.get(call.id);
    answers.delete(call.id);
    const outcome = await turn.decide(call, answer?.approved ? answer.approvalId : undefined);
    if (outcome.kind === "run") return status;
    // The SDK cannot ask twice about one call.
    if (outcome.kind === "deny" || answer?.approved) return { type: "denied", reason: outcome.notice };
    return { type: "user-approval", reason: `${outcome.question} (callwarden approval ${outcome.approvalId})` };
  }

  if (typeof own === "function") {
    return async (options) => {
      const { toolCallId: id, toolName: tool, input } = options.toolCall;
      return combine({ id, tool, arguments: input }, await own(options));
    };
  }
  const ownByTool = new Map(Object.entries(own ?? {}));
  const ownStatus = async (name: string, ...[input, options]: Parameters<ForTool>): Promise<ToolApprovalStatus> => {
    const status = ownByTool.get(name) as ToolApprovalStatus | ForTool;
    if (status) return typeof status === "function" ? status(input, options) : status;
    // An entry in `toolApproval` takes the place of `needsApproval`, which must still be heard.
    const needs = tools[name]?.needsApproval;
    const asked =
      typeof needs === "function" ? needs(input as never, { ...options, context: options.toolContext }) : needs;
    return (await asked) ? "user-approval" : undefined;
  };
  const forTool = (tool: string): ForTool => {
    return async (input, options) => {
      return combine({ id: options.toolCallId, tool, arguments: input }, await ownStatus(tool, input, options));
    };
  };
  return Object.fromEntries(Object.keys(tools).map((name) => [name, forTool(name)]));
}

/** The answers in the last message, which are those that the SDK acts on, by call id. */
function answersIn(history: ModelMessage[]): Map<string, { approvalId: string | undefined; approved: boolean }> {
  const last = history.at(-1);
  const responses = last?.role === "tool" ? last.content.filter((part) => part.type === "tool-approval-response") : [];
  const answers: ReturnType<typeof answersIn> = new Map();
  if (responses.length === 0) return answers;
  const parts = history.flatMap((it) => (it.role === "assistant" && Array.isArray(it.content) ? it.content : []));
  const requests = new Map(parts.flatMap((it) => (it.type === "tool-approval-request" ? [[it.approvalId, it]] : [])));
  for (const { approvalId, approved } of responses) {
    const request = requests.get(approvalId);
    if (!request || answers.has(request.toolCallId)) continue;
    answers.set(request.toolCallId, { approvalId: APPROVAL_ID.exec(request.reason ?? "")?.[1], approved });
  }
  return answers;
}
