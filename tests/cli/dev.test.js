import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  Api,
  Child,
  environment,
  eventually,
  hookhaulBinary,
  outputOf,
  run,
  temporaryFolder,
} from "../support/index.js";

const folder = join(temporaryFolder("dev"), "my data");
const env = environment();
const dev = (...more) => ["dev", "--data-dir", folder, ...more];

/** Both servers work in the data folder, and so does all that they start. */
function processesInFolder() {
  const worksThere = (pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`).startsWith(folder);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name) && worksThere(name));
}

test("--once delivers and verifies an event, and leaves no process", async () => {
  const { code, stdout, stderr } = await run(hookhaulBinary, dev("--once"), {
    env,
    timeout: 300_000,
  });
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /verified \(standard, jwt\)/);
  assert.match(stdout, /was delivered and verified/);
  assert.deepEqual(processesInFolder(), []);
});

test("the next run has the data, and what it prints works", async (t) => {
  const running = new Child(hookhaulBinary, dev(), { env });
  await running.until(() => /Ctrl-C stops/.test(running.stderr), { timeout: 300_000 });
  const printed = (label) => running.stdout.match(new RegExp(`^  ${label} +(\\S+)$`, "m"))[1];
  const api = new Api(printed("API"), printed("API key"));

  await t.test("the first run's event is kept, and its endpoint is reused", async () => {
    assert.equal((await api.list("/webhooks/apps/demo/messages")).length, 2);
    assert.equal((await api.list("/webhooks/apps/demo/endpoints")).length, 1);
  });

  await t.test("the curl", async () => {
    await outputOf("sh", ["-c", running.stdout.match(/^ {2}(curl .*)$/m)[1]]);
    await running.until(() => /verified \(standard, jwt\)\n.*"invoice":1042/.test(running.stdout));
  });

  await t.test("the file of variables", async () => {
    const script = `${running.stdout.match(/shell: (\. .*)$/m)[1]} && "$0" apps`;
    assert.match(await outputOf("sh", ["-c", script, hookhaulBinary], { env }), /^demo +Demo/m);
  });

  await t.test("the portal link", async () => {
    const answer = await fetch(printed("Portal"), { redirect: "manual" });
    assert.match(answer.headers.get("set-cookie"), /HttpOnly/);
  });

  await t.test("a second run on the same folder is refused", async () => {
    const { code, stderr } = await run(hookhaulBinary, dev("--once"), { env });
    assert.match(stderr, /another `hookhaul dev` is running/);
    assert.equal(code, 1);
  });

  await t.test("even kill -9 leaves no process", async () => {
    assert.notDeepEqual(processesInFolder(), []);
    await running.stop("SIGKILL");
    await eventually(() => assert.deepEqual(processesInFolder(), []));
  });
});

test("without the servers it says how to get them, and makes nothing", async () => {
  const empty = temporaryFolder();
  const data = join(empty, "data");
  const args = ["dev", "--data-dir", data, "--postgres-bin", empty, "--rabbitmq-bin", empty];
  const { code, stderr } = await run(hookhaulBinary, args, { env });
  assert.match(stderr, /apt-get install postgresql[^]*apt-get install rabbitmq-server/);
  assert.deepEqual([code, existsSync(data)], [1, false]);
});

test("someone else's files are not overwritten", async () => {
  const theirs = temporaryFolder();
  writeFileSync(join(theirs, "env"), "mine");
  const { code, stderr } = await run(hookhaulBinary, ["dev", "--data-dir", theirs], { env });
  assert.match(stderr, /holds a `env` that `hookhaul dev` did not make/);
  assert.deepEqual([code, readFileSync(join(theirs, "env"), "utf8")], [1, "mine"]);
});
