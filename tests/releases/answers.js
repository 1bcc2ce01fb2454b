// Everything that the API can tell of an installation.
import assert from "node:assert/strict";

import { assertContained, parseExactly } from "./contained.js";

const DAY_MS = 86_400_000;
const daysAhead = (days) => new Date(Date.now() + days * DAY_MS).toISOString().slice(0, 10);
const PERIOD = `start_date=${daysAhead(-1)}&end_date=${daysAhead(2)}`;
const STATUSES = ["pending", "delivered", "failed", "expired", "permanently_failed"];

/** From each path that can be reached from the lists, to its answer. */
export async function readEverything(api) {
  const answers = new Map();
  const read = async (path) => {
    answers.set(path, await answerTo(api, path));
    return answers.get(path).body;
  };
  // In small pages, so that the cursors of one release are given to another.
  const list = async (path) => {
    const rows = [];
    for (let cursor = ""; cursor !== null;) {
      const page = await read(`${path}${path.includes("?") ? "&" : "?"}limit=5${cursor}`);
      rows.push(...page.data);
      cursor = page.next_cursor && `&cursor=${encodeURIComponent(page.next_cursor)}`;
    }
    return rows;
  };

  await list("/keys");
  for (const { slug } of await list("/webhooks/event-catalogs"))
    await read(`/webhooks/event-catalogs/${slug}`);
  await list("/webhooks/apps");
  for (const { app_slug: slug } of await list("/webhooks/apps?include_inactive=true")) {
    const app = `/webhooks/apps/${slug}`;
    for (const path of ["", "/jwks.json", "/catalog", "/events", "/stats"]) await read(app + path);
    for (const path of ["analytics", "timeseries"]) await read(`${app}/${path}?${PERIOD}`);
    for (const status of STATUSES) await list(`${app}/deliveries?status=${status}`);
    await list(`${app}/endpoints`);
    for (const { id } of await list(`${app}/endpoints?include_inactive=true`)) {
      await read(`${app}/endpoints/${id}`);
      await read(`${app}/analytics?${PERIOD}&endpoint_id=${id}`);
    }
    for (const { event_id: id } of await list(`${app}/messages`))
      await read(`${app}/messages/${id}`);
    for (const { delivery_id: id } of await list(`${app}/deliveries`)) {
      await read(`${app}/deliveries/${id}`);
      await list(`${app}/deliveries/${id}/attempts`);
    }
    for (const { task_id: id } of await list(`${app}/deliveries/replay`))
      await read(`${app}/deliveries/replay/${id}`);
  }
  return answers;
}

/** Asks `api` for each of the paths, and requires its answers to hold all that these did. */
export async function assertSameAnswers(api, answers) {
  const now = {};
  for (const path of answers.keys()) now[path] = await answerTo(api, path);
  assertContained(Object.fromEntries(answers), now);
}

export async function answerTo(api, path) {
  const { status, text } = await api.request("GET", path);
  assert.ok(status === 200 || status === 404, `${path} answered ${status}: ${text}`);
  return { status, body: parseExactly(text) };
}
