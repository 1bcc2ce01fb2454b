import assert from "node:assert/strict";
import { test } from "node:test";

import { parse } from "yaml";

import { certificateAuthority, environment, install } from "../support/index.js";
import { assertFails, clientOf } from "./client.js";

const [first, second] = await Promise.all([install(), install()]);
const [{ api }, { api: elsewhere }] = await Promise.all([
  first.start("ingest"),
  second.start("ingest"),
]);

function apply(input, flags = [], variables = {}, { url, key } = api) {
  const env = { ...environment({ URL: url, API_KEY: key }), ...variables };
  return clientOf({ url, key }).run(["apply", "-", ...flags], { input, env });
}
async function applied(...args) {
  const { code, stdout, stderr } = await apply(...args);
  assert.equal(code, 0, stderr);
  return stdout;
}
const NOTHING = "Nothing to change.\n";
const writes = async () =>
  (await first.query("SELECT count(*) FROM audit_entries WHERE action LIKE '%ted'"))[0].count;

const FILE = `# Ours.
x-usual: &usual
  max_retries: 7
  subscriptions: [{ event_name: "*" }]
catalogs:
  - slug: billing
    name: Billing
    events:
      - name: invoice.paid
        description: Paid, in €
        schema: { type: object, properties: { country: { type: string } } }
        example_payload: { note: "\${kept}" }
apps:
  - app_slug: acme
    name: 2024
    event_catalog_slug: billing
    validate_payloads: yes
    quota: { events_per_second: "\${RATE:-50}" }
    endpoints:
      - uid: orders
        url: http://127.0.0.1:9/orders
        subscriptions:
          - event_name: invoice.paid
            filter_rules: { country: NO }
        metadata: { é: ok, tier: 1, zip: 01234, version: 1.10, token: 0x8000000000 }
        headers:
          Authorization: Bearer \${TOKEN}
      - <<: *usual
        url: HTTP://127.0.0.1:9
        description: costs $\${5}
`;
const TOKEN = { TOKEN: "hunter2" };

test("a dry run changes nothing, a run makes the file true, and a second changes nothing", async () => {
  const before = await writes();
  const made =
    "+ catalog billing\n+ app acme\n+ endpoint orders of acme\n+ endpoint on line 28 of acme\n";
  assert.equal(await applied(FILE, ["--dry-run"], TOKEN), `${made}Would make 4 changes.\n`);
  assert.equal(await writes(), before);
  assert.equal(await applied(FILE, [], TOKEN), `${made}Made 4 changes.\n`);

  const app = await api.get("/webhooks/apps/acme");
  assert.deepEqual(
    [app.name, app.validate_payloads, app.quota],
    ["2024", true, { events_per_second: 50, burst: 50 }],
  );
  const [plain, orders] = await api.list("/webhooks/apps/acme/endpoints");
  assert.deepEqual([plain.max_retries, plain.description], [7, "costs ${5}"]);
  assert.deepEqual(orders.subscriptions[0].filter_rules, { country: "NO" });
  assert.deepEqual(orders.metadata, {
    é: "ok",
    tier: "1",
    zip: "01234",
    version: "1.10",
    token: "0x8000000000",
  });
  assert.deepEqual((await api.get("/webhooks/event-catalogs/billing")).events[0].example_payload, {
    note: "${kept}",
  });

  const after = await writes();
  assert.equal(await applied(FILE, ["--prune"], TOKEN), NOTHING);
  assert.equal(await writes(), after);
});

test("it is the same file however it was saved", async () => {
  for (const input of [
    `\ufeff${FILE.replaceAll("\n", "\r\n")}`,
    FILE.replace("max_retries: 7", "max_retries: 7.0").replaceAll("\n", "\r"),
    Buffer.from(`\ufeff${FILE}`, "utf16le"),
    `---\n${FILE.replace("catalogs:", "apps: []\ncatalogs:").replace(/\napps:\n/, "\n---\nx-a: &usual { max_retries: 7, subscriptions: [event_name: '*'] }\napps:\n")}...`,
    JSON.stringify(parse(FILE.replace(/01234|1\.10|0x\w+/g, '"$&"'), { merge: true }), null, "\t"),
  ]) {
    assert.equal(await applied(input, [], TOKEN), NOTHING);
  }
});

test("the difference names each field, and shows no secret", async () => {
  const changed = FILE.replace("max_retries: 7", "max_retries: 8").replace(
    "name: Billing",
    "name: Bills",
  );
  assert.equal(
    await applied(changed, [], { TOKEN: "hunter3" }),
    `~ catalog billing
    name: "Billing" -> "Bills"
~ endpoint orders of acme
    headers: changed
~ endpoint on line 28 of acme
    max_retries: 7 -> 8
Made 3 changes.
`,
  );
  assert.equal(await applied(changed, [], { TOKEN: "hunter3" }), NOTHING);

  const described = (end) => changed.replace("Paid, in €", "€".repeat(200) + end);
  await applied(described("a"), [], { TOKEN: "hunter3" });
  assert.match(
    await applied(described("b"), [], { TOKEN: "hunter3" }),
    /events.invoice.paid.description: …€+a" -> …€+b"\n/,
  );
});

test("every error is named with its line, and nothing is changed", async () => {
  const before = await writes();
  const { code, stderr } = await apply(`apps:
  - app_slug: good
    name: Good
  - app_slug: bad
    name: Bad
    event_catalog_slug: absent
    endpoints:
      - url: ftp://127.0.0.1/
        subscriptions: []
      - url: http://127.0.0.1:9/
        subscriptions:
          - event_name: fine
          - event_name: a*b
      - url: http://127.0.0.1:9/
        subscriptions: []
        max_retrys: 3
      - url: \${UNSET}
        subscriptions: []
      - url: nowhere
        timeout_seconds: 0
        subscriptions:
          - event_name: a b
          - event_name: fine
          - invoice.paid
          - event_name: c d
        batch: 5
  - app_slug: good
    name: Again
aps: []
`);
  const named = stderr
    .split("\n")
    .slice(0, -2)
    .map((line) => line.split(": ", 2).join(" "));
  assert.deepEqual(named, [
    "-:6 event_catalog_slug",
    "-:8 url",
    "-:13 subscriptions[1].event_name",
    "-:16 max_retrys",
    "-:17 url",
    "-:19 url",
    "-:20 timeout_seconds",
    "-:22 subscriptions[0].event_name",
    "-:24 subscriptions[2]",
    "-:25 subscriptions[3].event_name",
    "-:26 batch",
    "-:27 app_slug",
    "-:29 aps",
  ]);
  assert.match(
    stderr,
    /UNSET is not set[^]*write `event_name: ` before it[^]*13 problems; nothing was changed/,
  );
  assert.equal(code, 2);

  assertFails(await apply("apps:\n  - name: a\n    name: b\n"), 2, /^-:3: .*duplicate/i);
  assertFails(await apply("apps:\n\t- name: a\n"), 2, /^-:2: /);
  assertFails(
    await apply(Buffer.from("apps:\n  - name: café\n", "latin1")),
    2,
    /^-:2: is not UTF-8/,
  );
  assertFails(await apply("x-a:\n  event_name: *\n"), 2, /^-:2: .*needs quotes/);
  assertFails(await apply("# nothing\n", ["--prune"]), 2, /is empty/);
  assertFails(
    await apply(FILE.replace(/catalogs:[^]*?\napps/, "catalogs: []\napps"), ["--prune"], TOKEN),
    2,
    /--prune would delete/,
  );
  assert.equal(await writes(), before);
});

test("an export applies to its own installation as it is, and to another with its secrets", async () => {
  const { cert, key } = await (await certificateAuthority()).issue("sender");
  const app = await api.createApp({
    app_slug: "full",
    name: "no",
    description: " two\n\tlines: ${x} # and more \n\n",
    endpoint_defaults: {
      retry_delays: ["1m"],
      custom_signature: { secret: "hunter4", headers: { "X-Sig": "{signature}" } },
    },
  });
  const url = "http://127.0.0.1:9/same?token=1";
  await app.addEndpoint(url, { retry_delays: null, is_active: false, channels: ["123"] });
  await app.addEndpoint(url, { tls: { client_cert_pem: cert, client_key_pem: key } });
  await app.post(
    "/endpoints",
    `{"url": "${url}", "subscriptions": [{"event_name": "a", "filter_rules": {"b": 1, "a": 2.5}}]}`,
  );

  const exported = await clientOf(api).text(["export", "config"]);
  assert.doesNotMatch(exported, /hunter|whsec_|PRIVATE KEY/);
  assert.equal(await applied(exported, ["--prune"]), NOTHING);

  assertFails(
    await apply(exported, [], {}, elsewhere),
    2,
    /headers.Authorization: is masked.*set its variable/,
  );
  const secrets = Object.fromEntries(
    exported
      .match(/SECRET_\w+/g)
      .map((name) => [name, { PEM: key }[name.slice(-3)] ?? app.created.signing_secret]),
  );
  await applied(exported, [], secrets, elsewhere);
  assert.equal(await clientOf(elsewhere).text(["export", "config"]), exported);
  assert.equal(
    (await elsewhere.get("/webhooks/apps/full")).signing_secret,
    app.created.signing_secret,
  );

  const one = parse(await clientOf(api).text(["export", "config", "--app", "acme"]));
  assert.deepEqual([one.catalogs.length, one.apps.map(({ app_slug }) => app_slug)], [1, ["acme"]]);
});

const OPTIONS = `apps:
  - app_slug: options
    name: Options
    allow_transformations: true
    retention: 2d
    redact_paths: [card.number]
    endpoints:
      - url: http://127.0.0.1:9/script
        subscriptions: []
        batch: { max_events: 10, max_wait_ms: 50 }
        transformation:
          code: |
            function handler(webhook) {
              webhook.headers = { "x-key": \`k-\${webhook.env.KEY}\` };
              return webhook;
            }
          variables: { KEY: hunter5, EMPTY: "" }
      - { type: poll, subscriptions: [event_name: first] }
      - { type: poll, subscriptions: [event_name: second] }
      - type: amqp
        subscriptions: []
        amqp: { url: "amqp://shop:hunter5@127.0.0.1:9/shop", exchange: orders }
      - type: sqs
        subscriptions: []
        sqs: { queue_url: "http://127.0.0.1:9/123/hooks/", region: eu-west-1, access_key_id: AKIA1, secret_access_key: hunter5 }
`;

test("every type of endpoint and every option is applied once, exported without its secrets, and carried over", async () => {
  await applied(OPTIONS);
  assert.equal(await applied(OPTIONS), NOTHING);

  const exportOf = (from) => clientOf(from).text(["export", "config", "--app", "options"]);
  const exported = await exportOf(api);
  assert.doesNotMatch(exported, /hunter|hhp_/);
  assert.equal(await applied(exported), NOTHING);
  const { stderr } = await apply(exported, [], {}, elsewhere);
  assert.match(
    stderr,
    /transformation.variables.KEY: is masked[^]*amqp.url: is masked[^]*sqs.secret_access_key: is masked/,
  );

  const names = exported.match(/SECRET_\w+/g).filter((name) => !name.endsWith("SIGNING_SECRET"));
  await applied(
    exported,
    [],
    Object.fromEntries(names.map((name) => [name, "hunter5"])),
    elsewhere,
  );
  assert.equal(await applied(OPTIONS, [], {}, elsewhere), NOTHING);
  const { retention, redact_paths } = await elsewhere.get("/webhooks/apps/options");
  assert.deepEqual([retention, redact_paths], ["2d", ["card.number"]]);
});

test("a poller keeps its token when the one before it is removed", async () => {
  const pollers = async () =>
    (await api.list("/webhooks/apps/options/endpoints")).filter(({ type }) => type === "poll");
  const [second] = await pollers();
  await applied(
    `${OPTIONS.replace(/.*event_name: first.*\n/, "")}  - { app_slug: full, name: Full }\n  - { app_slug: acme, name: Acme }`,
    ["--prune"],
  );
  assert.deepEqual(await pollers(), [second]);
});

test("a script is checked with the rest of the file", async () => {
  const before = await writes();
  const renamed = OPTIONS.replace("app_slug: options", "app_slug: other");
  assertFails(
    await apply(renamed.replace("return webhook;", "return }}")),
    2,
    /^-:12: transformation.code: /,
  );
  assertFails(
    await apply(renamed.replace("transformations: true", "transformations: false")),
    2,
    /^-:11: transformation: is not allowed/,
  );
  assert.equal(await writes(), before);
});

test("only --prune deletes, and only from the lists that the file has", async () => {
  const file =
    "apps:\n- { app_slug: acme, name: Acme, endpoints: [] }\n- { app_slug: full, name: Full }";
  await api.createApp({ app_slug: "gone" });
  assert.doesNotMatch(await applied(file), /^-/m);

  assert.match(
    await applied(file, ["--prune"]),
    /^- endpoint orders of acme\n- endpoint ep_.*\n- app options\n- app gone\nMade 4/,
  );
  assert.equal((await api.get("/webhooks/apps/full/endpoints")).total, 2);
  assert.equal(await applied("catalogs: []", ["--prune"]), "- catalog billing\nMade 1 change.\n");
  assert.deepEqual(
    (await api.list("/webhooks/apps")).map(({ app_slug }) => app_slug),
    ["full", "acme", "hookhaul"],
  );
});
