import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Client, type ClientOptions } from "callwarden";

const BINARY = process.env.CALLWARDEN_BIN ?? join(import.meta.dirname, "../../../target/debug/callwarden");

export const run = promisify(execFile);

/** A real guard, in a home folder of its own. */
export class Guard {
  readonly home = mkdtempSync(join(tmpdir(), "cw-"));
  readonly socket = join(this.home, "guard.sock");
  readonly env: NodeJS.ProcessEnv = { PATH: process.env.PATH, HOME: this.home, CALLWARDEN_HOME: this.home };
  process: ChildProcess | undefined;

  /** `files` go into the home folder. */
  constructor(files: Record<string, string> = {}) {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(this.home, name), text);
  }

  async start(): Promise<this> {
    const child = spawn(BINARY, ["guard"], { env: { CALLWARDEN_LOG: "error", ...this.env }, stdio: ["ignore", 2, 2] });
    this.process = child;
    await once(child, "spawn");
    const probe = this.client();
    const isUp = async () => {
      if (child.exitCode !== null) throw new Error("the guard did not start");
      const failure = await probe
        .session()
        .setUp({})
        .catch((error) => error.kind);
      return failure !== "unreachable";
    };
    await until(isUp);
    probe.close();
    return this;
  }

  async kill(): Promise<void> {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.home, { recursive: true });
  }

  client(options?: ClientOptions): Client {
    return new Client({ socket: this.socket, token: "", ...options });
  }

  async command(...words: string[]): Promise<string> {
    return (await run(BINARY, words, { env: this.env })).stdout;
  }

  /** The ids of the session's asks that wait for a person. */
  async approvals(session: string): Promise<string[]> {
    const lines = (await this.command("approvals", "--format", "json")).split("\n").filter(Boolean);
    return lines.map((line) => JSON.parse(line)).flatMap((it) => (it.session === session ? [it.id] : []));
  }
}

export async function until<T>(look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (let tries = 0; tries < 1500; tries++) {
    const found = await look();
    if (found) return found;
    await sleep(20);
  }
  throw new Error(`this never held: ${look}`);
}

/** Reduces a large refund, asks about a gift, and does both for a voucher. */
export const POLICY = `
rules:
  - { name: small, tools: [refund, voucher], require: { percent: { max: 10 } }, otherwise: degrade }
  - { name: gifts, tools: [gift, voucher], verdict: ask, reason: Gifts need a supervisor. }
  - { name: no_deploys, tools: [deploy], verdict: deny }
`;
