import { test } from "node:test";

import {
  eventually,
  install,
  Load,
  overHttp,
  refusingFirst,
  startRoles,
  waitingRetries,
} from "./rig/index.js";

test("retries that wait under the old RETRY_DELAYS are not stranded by new ones", async (t) => {
  const story = await startRoles(await install({ RETRY_DELAYS: "3s" }));
  const { hookhaul, ingest, dispatcher, scheduler, app, ledger } = story;
  await ledger.addEndpoint({ answer: refusingFirst() });
  const load = new Load(ledger, [overHttp(app)], { perSecond: 10 });
  const retries = await waitingRetries(ingest.api);
  const changed = { RETRY_DELAYS: "700ms,1500ms" };

  // First the scheduler alone, which now gets failures for a delay that it was never told of.
  await scheduler.stop();
  await hookhaul.startAgain(scheduler, changed);
  await load.flowing();

  // Then a dispatcher asks for a delay that no scheduler has been told of, and whose queue is gone.
  await dispatcher.stop();
  await hookhaul.startAgain(dispatcher, { RETRY_DELAYS: "2s" });
  const { broker } = hookhaul;
  await broker.withChannel((channel) => channel.deleteQueue(`${broker.prefix}.delay.2s`));
  await eventually(async () => (await hookhaul.broker.queue("delay.2s")).messageCount > 0);
  retries.endpoint.answer = 200;

  await load.finish(t);
  t.diagnostic(await retries.ledger.balance());
  await eventually(async () => (await hookhaul.broker.queue("delay.3s")).messageCount === 0);
});
