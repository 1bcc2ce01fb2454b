import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import openapiTypescript, { astToString } from "openapi-typescript";

import { repository, run, startHookhaul, temporaryFolder } from "../support/index.js";

const USE = `
import type { paths } from "./api";

type Body<Path extends keyof paths, Method extends keyof paths[Path]> = paths[Path][Method] extends {
  requestBody?: { content: { "application/json": infer Json } };
} ? Json : never;
type App = "/webhooks/apps/{app_slug}";
type Endpoint = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}";

export const app: Body<"/webhooks/apps", "post"> = { name: "Acme" };
export const renamed: Body<App, "patch"> = { name: "Acme Ltd" };
export const event: Body<\`\${App}/trigger\`, "post"> = { event_name: "a", payload: { n: 1 } };
export const endpoint: Body<\`\${App}/endpoints\`, "post"> = {
  url: "https://example.com",
  subscriptions: [{ event_name: "*" }],
};
export const described: Body<Endpoint, "patch"> = { description: "Only this" };
// @ts-expect-error A field's type is checked.
export const wrong: Body<Endpoint, "patch"> = { timeout_seconds: "5" };
`;

test("a client from openapi-typescript compiles, and asks only for what is required", async () => {
  const { api } = await startHookhaul();
  const folder = temporaryFolder("client");
  const types = await openapiTypescript(await api.get("/openapi.json"));
  writeFileSync(join(folder, "api.ts"), astToString(types));
  writeFileSync(join(folder, "use.ts"), USE);

  const tsc = join(repository, "tests/node_modules/.bin/tsc");
  const { code, stdout } = await run(tsc, ["--strict", "--noEmit", "use.ts"], { cwd: folder });
  assert.equal(code, 0, stdout);
});
