// Installs the packed tarball outside the checkout, and runs the README's examples there.
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { Guard, run } from "./guard.ts";

const root = join(import.meta.dirname, "..");
const read = (name: string) => readFileSync(join(root, name), "utf8");
const project = mkdtempSync(join(tmpdir(), "callwarden-user-"));
const guard = await new Guard().start();
after(() => guard.remove().then(() => rmSync(project, { recursive: true })));

const { name, version } = JSON.parse(read("package.json"));
const locked = (name: string) =>
  `${name}@${JSON.parse(read("package-lock.json")).packages[`node_modules/${name}`].version}`;
const install = (...packages: string[]) => run("npm", ["install", "--prefer-offline", ...packages], { cwd: project });

/** An example names its file in its first line. A text block before the next example is its output. */
const outputs = new Map<string, string>();
for (const section of read("README.md").split("```js\n").slice(1)) {
  const file = /^\/\/ (\S+)/.exec(section)?.[1];
  assert.ok(file, "an example must begin with its file's name");
  writeFileSync(join(project, file), section.slice(0, section.indexOf("```")));
  outputs.set(file, /```text\n(.*?)```/s.exec(section)?.[1] ?? "");
}

async function runExample(file: string): Promise<void> {
  const { stdout } = await run(process.execPath, [file], { cwd: project, env: guard.env, timeout: 60_000 });
  assert.equal(stdout, outputs.get(file), file);
}

test("the client installs and runs without the SDK", async () => {
  writeFileSync(join(project, "package.json"), "{}");
  await run("npm", ["pack", "--pack-destination", project], { cwd: root });
  await install(`./${name}-${version}.tgz`);
  await runExample("client.mjs");
});

test("every example prints what the README says", async () => {
  await install(locked("ai"), locked("zod"));
  for (const file of outputs.keys()) await runExample(file);
});

test("the installed types follow the application's tools", async () => {
  const source = `import { generateText, streamText, tool, ToolLoopAgent } from "ai";
    import { guard } from "callwarden/ai";
    import { z } from "zod";
    const settings = { model: "any", tools: { count: tool({ inputSchema: z.object({}), execute: () => 1 }) } };
    const count: number | undefined = (await guard(generateText)({ ...settings, prompt: "" })).staticToolResults[0]?.output;
    const tools: typeof settings.tools = guard(new ToolLoopAgent(settings)).tools;
    // @ts-expect-error
    guard(streamText, { ask: "operator" });`;
  writeFileSync(join(project, "types.mts"), source);
  const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
  await run(join(root, "node_modules/.bin/tsc"), [...flags, "types.mts"], { cwd: project });
});

test("the lock file names no registry", () => {
  assert.doesNotMatch(read("package-lock.json"), /"resolved"/);
});
