// Whatever a release offered is still there. The facts come from its binary and its source.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { parse } from "yaml";

import { alerts, chart, dashboards, objectsOf, ROLES, rulesOf } from "../deploy/chart.js";
import {
  environment,
  hookhaulBinary,
  install,
  outputOf,
  repository,
  temporaryFolder,
} from "../support/index.js";
import { assertContained } from "./contained.js";
import { missingFrom, outlineApi, outlineValues } from "./outline.js";
import { releases } from "./releases.js";

const read = (...path) => readFileSync(join(...path), "utf8");

/** `example` shows that the statements were read at all. */
function assertKept(before, now, example) {
  assert.ok(new Set(before).has(example), `"${example}" is not among:\n${before.join("\n")}`);
  assert.deepEqual(missingFrom(new Set(now), before), []);
}

/** The OpenAPI document of a binary, and the metrics of each of its roles. */
async function servedBy(binary) {
  const hookhaul = await install();
  const roles = await Promise.all(ROLES.map((role) => hookhaul.start(role, {}, { binary })));
  const metrics = [];
  for (const role of roles) {
    const lines = (await role.probe("/metrics")).text.match(/^# TYPE .*|^\w\S*/gm);
    metrics.push(
      ...lines.map((line) => `${role.args[0]}: ${line.replace(/version=".*?"/, "version")}`),
    );
  }
  const document = await roles[0].api.get("/openapi.json");
  await Promise.all(roles.map((role) => role.stop()));
  return { document, metrics };
}

/** Every command, argument and flag, with its variable, default and choices, and the exit codes. */
async function helpOf(binary, words = []) {
  const help = await outputOf(binary, [...words, "-h"], { env: environment() });
  const command = ["hookhaul", ...words].join(" ");
  const statements = [command, ...(help.match(/^ {2}\d+ .*/gm) ?? [])];
  const usage = help.match(/^Usage: .*/m)[0];
  statements.push(
    `${command} requires ${usage.match(/(?<= )(--\S+ )?<\w+>/g)?.length ?? 0} arguments`,
  );
  for (const [entry, name] of help.matchAll(
    /^ {2,6}(?:-\w, )?(--[\w-]+|[<[]\w+[>\]]).*(\n {10}.*)*/gm,
  )) {
    const notes = [...entry.matchAll(/\[(env|default|possible values): (.*?)\]/g)];
    const facts = notes.flatMap(([, kind, list]) =>
      list.split(", ").map((one) => ` ${kind} ${one}`),
    );
    const short = entry.match(/^ +(-\w),/)?.slice(1) ?? [];
    statements.push(...["", ...short, ...facts].map((fact) => `${command} ${name}${fact}`));
  }
  const commands = help.match(/^Commands:\n(.+\n)+/m)?.[0].match(/(?<=^ {2})[\w-]+/gm) ?? [];
  for (const word of commands.filter((word) => word !== "help")) {
    statements.push(...(await helpOf(binary, [...words, word])));
  }
  return statements;
}

/** `[key, default]` for each row of a settings page. */
function settingsIn(page) {
  return [...page.matchAll(/^\| `([A-Z_]+)` \| (.*?) \|/gm)].map((row) => row.slice(1));
}

const current = await servedBy(hookhaulBinary);

for (const release of releases) {
  const released = await servedBy(release.binary);
  const oldChart = await release.checkOut("deploy/helm/hookhaul");
  const settings = settingsIn(read(await release.checkOut("docs/settings.md")));

  test(`every route, parameter, field and keyword of ${release.name} is kept`, () => {
    assert.deepEqual(outlineApi(current.document).breachesOf(outlineApi(released.document)), []);
  });

  test(`every metric of ${release.name} is kept, in its role and with its labels`, () => {
    assertKept(
      released.metrics,
      current.metrics,
      'dispatcher: hookhaul_attempts_total{outcome="retry"}',
    );
  });

  test(`every command and flag of ${release.name} is kept`, async () => {
    const [before, now] = await Promise.all([helpOf(release.binary), helpOf(hookhaulBinary)]);
    assertKept(before, now, "hookhaul bench --via possible values amqp");
  });

  test(`every setting of ${release.name} is kept, with its default`, async () => {
    const rows = (settings) => settings.map((row) => row.join(" "));
    const now = settingsIn(read(repository, "docs/settings.md"));
    assertKept(rows(settings), rows(now), "RETENTION `30d`");

    // In a file, a key that the binary does not know is an error.
    const hookhaul = await install();
    const file = join(temporaryFolder(), "hookhaul.toml");
    const migrateWith = (keys) => {
      writeFileSync(file, keys.map((key) => `${key.toLowerCase()} = ""\n`).join(""));
      return hookhaul.run(["migrate", "--config", file]);
    };
    const { code, stderr } = await migrateWith(settings.map(([key]) => key));
    assert.equal(code, 0, stderr);
    assert.notEqual((await migrateWith(["RETENSION"])).code, 0);
  });

  test(`every chart value of ${release.name} is kept, with its default`, () => {
    const outline = (folder) => outlineValues(JSON.parse(read(folder, "values.schema.json")));
    assert.ok(outline(oldChart).offers.has("values.dispatcher.settings.RETENTION"));
    assert.deepEqual(outline(chart).breachesOf(outline(oldChart)), []);
    assertContained(parse(read(oldChart, "values.yaml")), parse(read(chart, "values.yaml")));
  });

  test(`the example values of ${release.name} make the same objects, with the same selectors`, async () => {
    const identify = ({ kind, metadata, spec }) =>
      `${kind} ${metadata.name} ${JSON.stringify(spec?.selector ?? spec?.podSelector ?? "")}`;
    for (const example of readdirSync(join(oldChart, "examples"))) {
      const values = parse(read(oldChart, "examples", example));
      const [before, now] = await Promise.all([
        objectsOf(oldChart, values),
        objectsOf(chart, values),
      ]);
      assertKept(before.map(identify), now.map(identify), 'ServiceAccount hookhaul ""');
    }
  });

  test(`every alert and dashboard of ${release.name} is kept`, () => {
    const names = (rules) => rules.map(({ alert }) => alert);
    const before = rulesOf(parse(read(oldChart, "monitoring/alerts.yaml")));
    assertKept(names(before), names(alerts), "HookhaulIngestDown");
    const files = readdirSync(join(oldChart, "monitoring/dashboards"));
    assertKept(files, Object.keys(dashboards), "hookhaul-pipeline.json");
  });
}

const field = (name) => ({ properties: { [name]: { type: "string" } } });
const sample = () => ({
  paths: {
    "/things/{id}": {
      put: {
        parameters: [{ in: "query", name: "limit", schema: { type: "integer", maximum: 500 } }],
        requestBody: { content: { json: { schema: { $ref: "#/schemas/Thing" } } } },
        responses: {
          200: { content: { json: { schema: { allOf: [{ $ref: "#/schemas/Made" }] } } } },
        },
      },
    },
  },
  schemas: {
    Thing: { properties: { kind: { oneOf: [{ type: "null" }, { enum: ["a", "b"] }] } } },
    Made: { ...field("id"), required: ["id"] },
  },
});

for (const [change, edit, breach] of [
  ["a route gone", ({ paths }) => delete paths["/things/{id}"], /^gone: PUT \/things\/\{\}$/m],
  ["a parameter gone", (_, put) => put.parameters.pop(), /gone: .* query limit$/m],
  ["a lower limit", (_, put) => (put.parameters[0].schema.maximum = 9), /narrowed: .*limit/],
  ["a keyword gone", ({ schemas }) => schemas.Thing.properties.kind.oneOf[1].enum.pop(), /"b"/],
  ["a field now required", ({ schemas }) => (schemas.Thing.required = ["new"]), /required: .*new/],
  ["an answer's field gone", ({ schemas }) => (schemas.Made = field("uid")), /gone: .*200\.id$/m],
  ["an answer's field now optional", ({ schemas }) => (schemas.Made = field("id")), /always there/],
]) {
  test(`the comparison of documents notices ${change}`, () => {
    const changed = sample();
    edit(changed, changed.paths["/things/{id}"].put);
    assert.match(outlineApi(changed).breachesOf(outlineApi(sample())).join("\n"), breach);
  });
}
