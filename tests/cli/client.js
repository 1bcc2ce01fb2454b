import assert from "node:assert/strict";

import { Child, environment, hookhaulBinary, run } from "../support/index.js";

/** The command line as a user of this API has it: nothing set but the URL and a key. */
export function clientOf({ url, key }) {
  const options = ({ settings, ...more } = {}) => ({
    env: environment({ URL: url, API_KEY: key, ...settings }),
    ...more,
  });
  const client = {
    run: (args, more) => run(hookhaulBinary, args, options(more)),
    start: (args, more) => new Child(hookhaulBinary, args, options(more)),

    /** The standard output of a command that must succeed. */
    async text(args, more) {
      const { code, stdout, stderr } = await client.run(args, more);
      assert.equal(code, 0, stderr);
      return stdout;
    },

    async json(args, more) {
      return jsonLines(await client.text([...args, "--json"], more));
    },
  };
  return client;
}

export function jsonLines(text) {
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export function assertFails({ code, stderr }, expectedCode, message) {
  assert.match(stderr, message);
  assert.equal(code, expectedCode, stderr);
}
