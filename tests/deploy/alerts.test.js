import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { parse } from "yaml";

import { outputOf, repository } from "../support/index.js";
import { alerts, alertsFile } from "./chart.js";

const storyFiles = ["alert-stories.yaml", "alert-stories-long.yaml"].map((name) =>
  join(repository, "tests/deploy", name),
);

test("promtool accepts the rules", async () => {
  const report = await outputOf("promtool", ["check", "rules", alertsFile]);
  assert.match(report, new RegExp(`SUCCESS: ${alerts.length} rules found`));
});

test("every alert fires and stays quiet when it should", async () => {
  const stories = storyFiles.flatMap((file) => parse(readFileSync(file, "utf8")).tests);
  for (const { alert } of alerts) {
    const story = stories.find(({ name }) => name === alert);
    assert.ok(story, `${alert} has no story`);
    assert.equal(story.alert_rule_test[0].alertname, alert);
    assert.ok(story.promql_expr_test[0].expr.includes(`alertname="${alert}"`));
  }
  assert.match(await outputOf("promtool", ["test", "rules", ...storyFiles]), /SUCCESS/);
});

test("every alert links to its entry in the runbook, which has no others", () => {
  const runbook = readFileSync(join(repository, "docs/runbook.md"), "utf8");
  const names = alerts.map(({ alert }) => alert);
  assert.deepEqual(runbook.match(/(?<=^### ).*/gm), names);
  for (const { alert, annotations } of alerts) {
    assert.equal(annotations.runbook_url, `docs/runbook.md#${alert.toLowerCase()}`);
  }
});
