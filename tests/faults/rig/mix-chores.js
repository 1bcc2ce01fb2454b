// What an operator does during the random mix. Any call may meet an outage, so each is repeated
// until it works.
import assert from "node:assert/strict";

import { eventually } from "../../support/index.js";

const PATIENCE = { timeout: 180_000 };
const insist = (call) => eventually(call, PATIENCE);

function completed(app, { task_id: task }) {
  return insist(async () => {
    assert.equal((await app.get(`/deliveries/replay/${task}`)).status, "completed");
  });
}

export const chores = {
  async "edit an endpoint"({ app, endpoints, random }) {
    const change = random.pick([
      { headers: { "x-edition": String(random.between(1, 1000)) } },
      { max_concurrency: random.pick([null, 10, 30]) },
      { rate_limit_config: random.pick([null, { max_requests: 100, duration_ms: 1000 }]) },
      { subscriptions: [{ event_name: random.pick(["*", "order.*", "order.created"]) }] },
    ]);
    const { id } = random.pick(endpoints);
    await insist(() => app.patch(`/endpoints/${id}`, change));
  },

  async "rotate a secret"({ app, random }) {
    const path = random.pick(["/rotate-secret", "/rotate-key"]);
    await insist(() => app.post(path, { overlap_seconds: 0 }));
  },

  async "replay some deliveries"({ app, endpoints, random }) {
    const endpoint = random.pick(endpoints);
    const query = { endpoint_id: endpoint.id, status: "delivered", limit: random.between(1, 30) };
    const { data } = await insist(() => app.get("/deliveries", query));
    if (data.length === 0) return;
    for (const serial of data.map((delivery) => endpoint.serialOf(delivery.event_id))) {
      // Once for the replay, and once more for a fault that catches it just as it is requeued.
      endpoint.allowRepeat(serial);
      endpoint.allowRepeat(serial);
    }
    const ids = data.map((delivery) => delivery.delivery_id);
    const replay = { delivery_ids: ids, idempotency_key: `replay-${performance.now()}` };
    await insist(() => app.post("/deliveries/replay", replay));
  },

  async "clean up"({ app, random }) {
    const before = new Date(Date.now() - random.between(0, 10_000)).toISOString();
    await insist(() => app.post("/deliveries/cleanup", { before, status: "delivered" }));
  },

  async "disable an endpoint and recover it"({ app, endpoints, random, http }) {
    const { id } = random.pick(endpoints);
    const since = new Date(Date.now() - 120_000).toISOString();
    await insist(() => app.patch(`/endpoints/${id}`, { is_active: false }));
    await insist(() => http.more(10));
    await completed(app, await insist(() => app.post(`/endpoints/${id}/recover`, { since })));
  },
};
