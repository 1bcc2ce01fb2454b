// Endpoints that have no URL, made in the form and read by the programs that their pages show.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { assertHas, NOWHERE } from "../api/scenes.js";
import { Child, repository, startHookhaul, startReceiver, startSqs } from "../support/index.js";
import { openTab, startBrowser } from "./browser.js";
import { makeLink } from "./visitor.js";

const [{ api, broker }, browser, sqsServer] = await Promise.all([
  startHookhaul(),
  startBrowser(),
  startSqs(),
]);
const tab = await openTab(browser);
const { page } = tab;
const XML = { body: '\n<order id="1">\r\n</order>', content_type: "application/xml" };

async function adding(type, appFields) {
  const app = await api.createApp(appFields);
  await page.goto((await makeLink(api, app)).url);
  await tab.follow("Add endpoint");
  await page.getByRole("radio", { name: type }).check();
  return app;
}

const codeIn = (words) => page.locator("details", { hasText: words }).locator("pre").textContent();

/** Runs the program that the page shows, as if it were `hoursLater`. */
async function consumer(env, hoursLater = 0) {
  const clock = `const now = Date.now; Date.now = () => now() + ${hoursLater} * 3_600_000;`;
  return new Child(
    process.execPath,
    ["--input-type=module", "--import", `data:text/javascript,${clock}`],
    {
      input: await codeIn("A consumer in Node.js"),
      cwd: `${repository}/tests`,
      env,
    },
  );
}

const prints = (program, text) => program.until(() => program.stdout.includes(text));

test("a polled endpoint", async (t) => {
  const app = await adding("Polling");
  const tokenShown = () => codeIn("Reveal the poll token");

  await t.test("needs nothing typed, and its page offers only what it can do", async () => {
    assert.equal(await tab.field("URL").isVisible(), false);
    await tab.press("Add endpoint");
    await tab.shows("its events wait to be fetched");
    assert.doesNotMatch(await page.locator("main").innerText(), /Send a test|Signing secret/);
    assertHas((await app.list("/endpoints"))[0], { type: "poll", poll_token: await tokenShown() });
  });

  await t.test(
    "its program takes what waits, be it JSON or text, and acknowledges it",
    async () => {
      await app.trigger("order.paid", { total: 7 });
      await app.post("/trigger", { event_name: "order.sent", ...XML });
      await page.locator("#recent").getByText("Waiting").nth(1).waitFor();
      const program = await consumer({ POLL_TOKEN: await tokenShown() });
      await prints(program, 'order.paid {"total":7}');
      await prints(program, JSON.stringify(XML.body));
      await page.locator("#recent").getByText("Delivered").nth(1).waitFor();

      await tab.confirm("Replace token");
      await app.trigger();
      assert.equal((await program.exited).code, 1);
      assert.match(program.stderr, /has been replaced/);
    },
  );

  await t.test("a delivery reads as a success, and shows its text as it was", async () => {
    await tab.follow("order.sent");
    await tab.shows("The endpoint confirmed that it has the event");
    assert.equal(await page.locator(".timeline .good strong").innerText(), "Confirmed");
    assert.equal(await page.locator("pre").textContent(), XML.body);
  });

  await t.test("two of them can be told apart", async () => {
    await app.addEndpoint(undefined, { type: "poll", description: "Warehouse" });
    await tab.follow("Deliveries");
    const [, first, second] = await tab.field("Endpoint").locator("option").allInnerTexts();
    assert.ok(
      (await app.list("/endpoints")).some(({ id }) => first.endsWith(`(…${id.slice(-6)})`)),
    );
    assert.equal(second, "Polling endpoint (Warehouse)");
  });
});

for (const [scheme, viaExchange] of [
  ["standard", true],
  ["svix", false],
  ["jwt", false],
  ["ed25519", false],
]) {
  test(`a broker's program checks a ${scheme} signature, even of a message that waited`, async (t) => {
    const app = await adding("RabbitMQ", { signature_schemes: [scheme] });
    const name = randomUUID();
    const queue = viaExchange ? `webhooks.${name}` : name;
    t.after(() =>
      broker.withChannel((it) => Promise.all([it.deleteQueue(queue), it.deleteExchange(name)])),
    );
    if (viaExchange) await broker.withChannel((channel) => channel.assertExchange(name, "topic"));
    await tab.fill({ "Broker URL": broker.url, [viaExchange ? "Exchange" : "Routing key"]: name });
    await tab.press("Add endpoint");
    await tab.press("Send test");
    await tab.shows("No queue is bound");

    const program = await consumer(
      { AMQP_URL: broker.url, SIGNING_SECRET: app.created.signing_secret },
      5,
    );
    await program.until(
      async () => (await broker.withChannel((it) => it.checkQueue(queue))).consumerCount === 1,
    );
    await tab.press("Send test");
    await tab.shows("The test succeeded. Confirmed.");
    await app.post("/trigger", { event_name: "order.sent", ...XML });
    await prints(program, XML.body);

    await program.kill();
    await broker.withChannel((channel) => channel.purgeQueue(queue));
    await app.deliver("order.paid", { total: 1 });
    await broker.withChannel(async (channel) => {
      let message;
      do message = await channel.get(queue, { noAck: true });
      while (!message.content.includes("total"));
      channel.sendToQueue(queue, Buffer.from('{"total": 2}'), message.properties);
      await channel.waitForConfirms();
    });
    const misled = await consumer({
      AMQP_URL: broker.url,
      SIGNING_SECRET: app.created.signing_secret,
    });
    assert.equal((await misled.exited).code, 1);
    assert.match(misled.stderr, /Error: wrong (signature|body)/);
    assert.equal(misled.stdout, "");
  });
}

test("an SQS queue's form shows every error, keeps the secret, and its program reads the queue", async () => {
  const [app, sqs] = [await adding("Amazon SQS"), await sqsServer.createQueue()];
  await tab.fill({ "Queue URL": "arn:aws:sqs:eu-west-1:1:q", Region: "eu west" });
  await tab.press("Add endpoint");
  assert.match(await tab.problemOf("Queue URL"), /is the queue's ARN/i);
  assert.match(await tab.problemOf("Region"), /letters, digits/);
  assert.equal(await tab.problemOf("Access key id"), "Is required.");
  assert.equal(await tab.problemOf("Secret access key"), "Is required.");
  await tab.assertAccessible();

  await tab.fill({
    "Queue URL": sqs.queue_url,
    Region: sqs.region,
    "Access key id": sqs.access_key_id,
    "Secret access key": sqs.secret_access_key,
  });
  await tab.press("Add endpoint");
  await tab.follow("Edit");
  assert.ok(!(await page.content()).includes(sqs.secret_access_key));
  await tab.field("Body").selectOption("cloudevents");
  await tab.press("Save");

  const { event_id: id } = await app.deliver("order.paid", { total: 7 });
  const program = await consumer({
    AWS_ACCESS_KEY_ID: sqs.access_key_id,
    AWS_SECRET_ACCESS_KEY: sqs.secret_access_key,
    AWS_EC2_METADATA_DISABLED: "true",
    SIGNING_SECRET: await codeIn("Reveal the secret"),
  });
  await prints(program, '"data":{"total":7}');
  assert.match(program.stdout, new RegExp(`^${id} .*"specversion":"1.0"`));
  await program.until(async () => {
    const asked = { QueueUrl: sqs.queue_url, AttributeNames: ["All"] };
    const { Attributes } = await sqsServer.call("GetQueueAttributes", asked);
    assertHas(Attributes, {
      ApproximateNumberOfMessages: "0",
      ApproximateNumberOfMessagesNotVisible: "0",
    });
  });
  await program.kill();
});

test("batches are set in the form, and a change of type shows what stands in its way", async () => {
  const [app, receiver] = [await adding("Webhook"), await startReceiver()];
  for (const title of ["Headers, retries", "Batches"])
    await page.locator("summary", { hasText: title }).click();
  await tab.fill({ URL: receiver.url, "Header name": "X-Token", "Header value": "1" });
  await tab.fill({ "Most events in a batch": "2", "Longest wait in milliseconds": "60000" });
  await tab.press("Add endpoint");
  await tab.shows("Batches of up to 2 events, within 60 s");
  await app.trigger("a");
  await page.locator("#recent").getByText("Waiting").waitFor();
  await app.trigger("b");
  await receiver.received(1);
  assert.equal(receiver.requests[0].json.length, 2);

  await tab.follow("Edit");
  await page.getByRole("radio", { name: "Polling" }).check();
  await tab.press("Save");
  await tab.shows("Does not go with polling: a poll says itself");
  await tab.fill({ "Most events in a batch": "" });
  await tab.press("Save");
  await tab.shows("Does not go with polling: no request is made");
  for (const label of ["Header name", "Header value"]) await page.getByLabel(label).first().clear();
  await tab.press("Save");
  assertHas((await app.list("/endpoints"))[0], { type: "poll", url: null, batch: null });

  await tab.follow("Edit");
  await page.getByRole("radio", { name: "Webhook" }).check();
  await tab.press("Save");
  assert.equal(await tab.problemOf("URL"), "Is required.");
  await tab.fill({ URL: NOWHERE });
  await tab.press("Save");
  assertHas((await app.list("/endpoints"))[0], { type: "http", url: NOWHERE, poll_token: null });
  tab.assertNoFaults();
});
