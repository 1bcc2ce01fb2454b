// How fast a backlog goes out to one HTTPS endpoint with each option, the median of three rounds:
//   HOOKHAUL_BIN=target/release/hookhaul node tests/benchmarks/options.js
import { certificateAuthority } from "../support/certificates.js";
import { cleanUp } from "../support/cleanup.js";
import { eventually } from "../support/eventually.js";
import { startReceiver } from "../support/receiver.js";
import { percentile, startRoles, startServers, triggerMany } from "./setup.js";

const [EVENTS, ROUNDS] = [15_000, 3];

const authority = await certificateAuthority();
const [server, client] = [await authority.issue("127.0.0.1"), await authority.issue("sender")];
const tokens = await startReceiver({
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ access_token: "t".repeat(600), token_type: "Bearer", expires_in: 3600 }),
});
const ca_pem = authority.cert;

const OPTIONS = {
  plain: {},
  oauth2: { oauth2: { token_url: tokens.url, client_id: "a", client_secret: "b" } },
  "client certificate": {
    tls: { ca_pem, client_cert_pem: client.cert, client_key_pem: client.key },
  },
  "custom signature": {
    custom_signature: { secret: "s", headers: { "X-Signature": "{signature}" } },
  },
};

/** Gives a function that waits for the backlog to arrive, and gives the rate. */
async function queueUp(api, options) {
  let [arrived, first, last] = [0];
  const count = () => {
    [arrived, last, receiver.requests.length] = [arrived + 1, performance.now(), 0];
    first ??= last;
    return 200;
  };
  const asking = options.tls && { ca: ca_pem, requestCert: true };
  const receiver = await startReceiver(count, { tls: { ...server, ...asking } });
  const app = await api.createApp();
  await app.addEndpoint(receiver.url, { tls: { ca_pem }, ...options });
  await triggerMany(app, EVENTS);
  return async () => {
    await eventually(() => arrived >= EVENTS, { timeout: 600_000 });
    return Math.round((EVENTS * 1000) / (last - first));
  };
}

const { hookhaul, api } = await startRoles(await startServers());
const rates = {};
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, options] of Object.entries(OPTIONS)) {
    await hookhaul.roles.findLast(({ args }) => args[0] === "dispatcher").stop();
    const drained = await queueUp(api, options);
    await hookhaul.start("dispatcher");
    (rates[name] ??= []).push(await drained());
  }
}
for (const [name, runs] of Object.entries(rates)) {
  console.log(`${name}: ${percentile(0.5, runs)} a second (${runs})`);
}
console.log(`${tokens.requests.length} tokens were fetched, by ${ROUNDS} dispatchers`);
await cleanUp();
