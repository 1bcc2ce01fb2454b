import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";

/** Thrown by a check that can never pass any more, to end the wait at once. */
export class Hopeless extends Error {}

/**
 * Calls `check` until it neither throws nor returns `false` or `null`, and gives back its result.
 * Returning nothing passes, so that a check can be a block of assertions.
 */
export async function eventually(check, { timeout = 60_000, what = String(check) } = {}) {
  const deadline = performance.now() + timeout;
  for (let pause = 10; ; pause = Math.min(pause * 1.5, 250)) {
    let cause;
    try {
      const result = await check();
      if (result !== false && result !== null) return result;
      cause = `got ${inspect(result)}`;
    } catch (error) {
      if (error instanceof Hopeless) throw error;
      cause = error;
    }
    if (performance.now() > deadline) {
      throw new Error(`waited ${timeout} ms for ${what}: ${cause}`, { cause });
    }
    await sleep(pause);
  }
}
