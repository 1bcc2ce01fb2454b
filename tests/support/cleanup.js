import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";

const steps = [];
const lastResorts = [];

/** Runs `step` when the test file ends. The last one registered runs first. */
export function onCleanup(step) {
  steps.push(step);
}

/** Runs the synchronous `step` however this process exits, a crash or Ctrl-C included. */
export function onExit(step) {
  lastResorts.push(step);
}

export async function cleanUp() {
  const errors = [];
  while (steps.length > 0) {
    try {
      await steps.pop()();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw new AggregateError(errors, `cleaning up: ${errors.join("; ")}`);
}

/** An empty folder that is removed when this process exits. */
export function temporaryFolder(name = "test") {
  const folder = mkdtempSync(join(tmpdir(), `hookhaul-${name}-`));
  onExit(() => rmSync(folder, { recursive: true, force: true, maxRetries: 10 }));
  return folder;
}

process.on("exit", () => lastResorts.reverse().forEach((step) => step()));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
