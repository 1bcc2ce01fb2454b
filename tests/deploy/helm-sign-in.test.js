import assert from "node:assert/strict";
import { test } from "node:test";

import { render } from "./chart.js";

test("single sign-on comes back to the API's Ingress, and only ingest has its secret", async () => {
  const provider = { ports: [{ port: 443 }] };
  const find = await render({
    existingSecret: "mine",
    settings: { OIDC_ISSUER: "https://login.example.com", OIDC_CLIENT_ID: "hookhaul" },
    ingress: {
      api: { enabled: true, host: "inside.example.com", tlsSecretName: "inside" },
      portal: { enabled: true, host: "hooks.example.com" },
    },
    networkPolicy: { enabled: true, ingestEgress: [provider] },
  });
  const variable = (role, key) =>
    find("Deployment", `hookhaul-${role}`).spec.template.spec.containers[0].env.find(
      ({ name }) => name === `HOOKHAUL_${key}`,
    );

  assert.equal(variable("ingest", "OPERATORS_URL").value, "https://inside.example.com");
  assert.deepEqual(variable("ingest", "OIDC_CLIENT_SECRET").valueFrom.secretKeyRef, {
    name: "mine",
    key: "OIDC_CLIENT_SECRET",
    optional: true,
  });
  assert.equal(variable("dispatcher", "OIDC_CLIENT_SECRET"), undefined);
  assert.deepEqual(find("NetworkPolicy", "hookhaul-ingest").spec.egress.at(-1), provider);
});
