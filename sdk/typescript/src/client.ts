import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Connection } from "./connection.js";
import { refuseUnknown } from "./known.js";
import { Session } from "./session.js";

export interface ClientOptions {
  /** By default `CALLWARDEN_SOCKET`, else `guard.sock` in `CALLWARDEN_HOME` or `~/.callwarden`. */
  socket?: string | undefined;
  /** By default `CALLWARDEN_TOKEN`. Without one, the guard knows the caller by its user id. */
  token?: string | undefined;
  /** The deadline of each request, on top of any wait for a person. Ten seconds by default. */
  timeoutMs?: number | undefined;
}

/** Connects at its first request, and again whenever the guard has restarted. It never keeps an idle process alive. */
export class Client {
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    refuseUnknown("Client", options, ["socket", "token", "timeoutMs"]);
    const { socket, token = process.env.CALLWARDEN_TOKEN, timeoutMs = 10_000 } = options;
    const { CALLWARDEN_SOCKET, CALLWARDEN_HOME } = process.env;
    const path = socket || CALLWARDEN_SOCKET || join(CALLWARDEN_HOME || join(homedir(), ".callwarden"), "guard.sock");
    this.#connection = new Connection(resolve(path), token?.trim() ?? "", timeoutMs);
  }

  /** One conversation: a new one, unless `id` names it. No other conversation on this host may use that id. */
  session(id: string = randomUUID()): Session {
    return new Session(this.#connection, id);
  }

  /** Optional. A later request connects again. */
  close(): void {
    this.#connection.close();
  }
}
