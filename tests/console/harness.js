// An installation in a temporary folder, an agent that speaks to its guard, and Chromium.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { chromium } from "playwright-core";

const ROOT = resolve(import.meta.dirname, "../..");
const BINARY = process.env.CALLWARDEN_BIN ?? join(ROOT, "target/debug/callwarden");
const PROTOCOL = loadSync("callwarden/v1/guard.proto", { includeDirs: [join(ROOT, "proto")], enums: String });
const { Guard } = grpc.loadPackageDefinition(PROTOCOL).callwarden.v1;

/** The deadline only ends a test that would otherwise hang. */
export async function until(what, holds) {
  for (const deadline = Date.now() + 90_000; !(await holds()); await sleep(50)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
  }
}

export class Installation {
  home = mkdtempSync(join(tmpdir(), "cw-"));
  #environment = { CALLWARDEN_HOME: this.home };
  #server;
  #guard;

  constructor(settings = {}) {
    const analyzer = { ...settings, console: { listen: "127.0.0.1:0", ...settings.console } };
    writeFileSync(join(this.home, "settings.yaml"), JSON.stringify({ analyzer }));
  }

  /** Returns the link that `up` prints. */
  async start() {
    let log = "";
    this.#server = spawn(BINARY, ["up"], { env: this.#environment, stdio: ["ignore", "ignore", "pipe"] });
    this.#server.stderr.on("data", (text) => {
      log += text;
    });
    await until("the server to start", () => {
      if (this.#server.exitCode !== null) throw new Error(`it ended: ${log}`);
      return log.includes("The link works once") && this.run("status").catch(() => false);
    });
    this.#guard = new Guard(`unix://${this.home}/guard.sock`, grpc.credentials.createInsecure());
    return log.match(/http\S+code=\w+/)[0];
  }

  async stop() {
    this.#guard?.close();
    if (this.#server.kill()) await once(this.#server, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.home, { recursive: true });
  }

  /** What a command prints as JSON. */
  async run(...words) {
    const options = { env: this.#environment, maxBuffer: 1 << 28 };
    const { stdout } = await promisify(execFile)(BINARY, [...words, "--format", "json"], options);
    return stdout.split("\n").filter(Boolean).map(JSON.parse);
  }

  async publish(policy, ...flags) {
    writeFileSync(join(this.home, "draft.yaml"), policy);
    await this.run("policy", "publish", join(this.home, "draft.yaml"), ...flags);
  }

  settled() {
    return until("the analyzer to catch up", async () => {
      const [{ guard, analyzer }] = await this.run("status");
      return guard.spooled === 0 && analyzer.diagnosed === analyzer.sessions;
    });
  }

  agent(session) {
    const send = (method, request) => promisify(this.#guard[method]).call(this.#guard, { session, ...request });
    let calls = 0;
    return {
      setUp: (setup) => send("setUp", { setup }),
      say: (text, author = "AUTHOR_USER") => send("reportMessage", { message: { author, text } }),
      call: (tool, values, options) =>
        send("checkCall", { call: { id: `c${++calls}`, tool, argumentsJson: JSON.stringify(values) }, ...options }),
      result: (text) => send("checkResult", { result: { callId: `c${calls}`, text } }),
    };
  }
}

export function launch() {
  return chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}
