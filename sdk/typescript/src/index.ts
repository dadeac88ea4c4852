export { Client, type ClientOptions } from "./client.js";
export { GuardError } from "./connection.js";
export { Author, type Decision, type HeldTool, type Screening, Verdict } from "./generated/callwarden/v1/event_pb.js";
export type { Ask, Deny, Outcome, Run } from "./outcome.js";
export type { Call, CheckOptions, Session, Setup, ToolDefinition } from "./session.js";
