import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { SMTPServer } from "smtp-server";

import {
  certificateAuthority,
  eventually,
  freePort,
  install,
  Load,
  onCleanup,
  overHttp,
  refusingFirst,
  startHookhaul,
  startReceiver,
  startRoles,
  startTcpReceiver,
} from "./rig/index.js";

const FROM = "hookhaul@example.com";
const TO = "oncall@example.com";
const UNKNOWN = "left@example.com";
const NO_SUCH_USER = Object.assign(new Error("no such user"), { responseCode: 550 });

/** Gives the list to which each mail is added. It wants the login `postman`, password `p@ss`. */
async function startMailServer(port, options) {
  const mails = [];
  const server = new SMTPServer({
    disabledCommands: ["STARTTLS"],
    disableReverseLookup: true,
    allowInsecureAuth: true,
    closeTimeout: 1,
    onAuth: ({ username, password }, _session, done) =>
      done(null, { user: `${username}:${password}` === "postman:p@ss" && username }),
    onRcptTo: ({ address }, _session, done) => done(address === UNKNOWN ? NO_SUCH_USER : null),
    onData: async (stream, { envelope }, done) => {
      const to = envelope.rcptTo.map(({ address }) => address);
      // Long lines are folded with a trailing `=`.
      const content = (await text(stream)).replaceAll("=\r\n", "");
      mails.push({ from: envelope.mailFrom.address, to, content });
      done();
    },
    ...options,
  });
  // The sender is killed at the end of the file.
  server.on("error", () => {});
  await once(server.listen(port, "127.0.0.1"), "listening");
  onCleanup(() => server.close());
  return mails;
}

function mailSettings(port) {
  const url = `smtp://postman:p%40ss@127.0.0.1:${port}`;
  return { SMTP_URL: url, SMTP_FROM: FROM, RETRY_DELAYS: "200ms" };
}

async function failingEndpoint(api, answer) {
  const app = await api.createApp({ failure_notification_emails: [UNKNOWN, TO] });
  const receiver = await startReceiver(answer);
  const url = receiver.url.replace("//", "//user:hunter2@");
  return { app, receiver, id: (await app.addEndpoint(url, { max_retries: 2 })).id };
}

test("one mail a day tells of an endpoint's failures, and another of its disabling", async () => {
  const port = await freePort();
  const mails = await startMailServer(port);
  const hookhaul = await startHookhaul(mailSettings(port));
  await hookhaul.start("scheduler");
  const { app, receiver } = await failingEndpoint(hookhaul.api, 400);

  await app.deliver("order.created", { card: "4242-4242" });
  const failing = await eventually(() => mails[0] ?? false);
  assert.deepEqual([failing.from, failing.to], [FROM, [TO]]);
  assert.ok(failing.content.includes(receiver.url), failing.content);

  await app.deliver();
  receiver.answer = 503;
  await app.deliver();
  receiver.answer = 410;
  await app.deliver();
  await eventually(() => mails.some(({ content }) => /^Subject:.*disabled/im.test(content)));
  assert.equal(mails.length, 2);
  for (const { content } of mails) assert.doesNotMatch(content, /hunter2|4242-4242|whsec_/);
});

test("a 410 sends one mail, which leads to the endpoint's page", async () => {
  const port = await freePort();
  const mails = await startMailServer(port);
  const hookhaul = await startHookhaul({
    ...mailSettings(port),
    PUBLIC_URL: "https://hooks.example.com",
  });
  const { app, id } = await failingEndpoint(hookhaul.api, 410);
  await app.deliver();

  const unsent = () => hookhaul.query("SELECT FROM notices WHERE recipient = $1", [TO]);
  await eventually(async () => (await unsent()).length === 0);
  assert.equal(mails.length, 1);
  assert.match(mails[0].content, /^Subject:.*disabled/im);
  assert.ok(
    mails[0].content.includes(`https://hooks.example.com/portal/apps/${app.slug}/endpoints/${id}`),
  );
});

test("a mail server that hangs, then is down, delays nothing else, and the mail follows", async (t) => {
  const port = await freePort();
  const hung = await startTcpReceiver(() => {}, { port });
  const { ingest, scheduler, app, ledger } = await startRoles(await install(mailSettings(port)));
  const failing = await failingEndpoint(ingest.api, 400);
  await failing.app.deliver();
  await eventually(() => hung.connections > 0);

  // Retries and replays are the work of the same scheduler that is waiting for a greeting.
  await ledger.addEndpoint({ answer: refusingFirst() });
  const load = new Load(ledger, [overHttp(app)]);
  await load.more();
  await load.finish(t);
  const [{ delivery_id: id }] = await app.list("/deliveries");
  await app.post("/deliveries/replay", { delivery_ids: [id] });
  await eventually(async () => (await app.attempts(id)).length === 3);

  hung.close();
  const failures = () => scheduler.metric("hookhaul_emails_total", { outcome: "failed" });
  await eventually(async () => (await failures()) > 0);
  const mails = await startMailServer(port);
  await eventually(() => mails.length > 0, { timeout: 120_000 });
  assert.ok(mails[0].content.includes(failing.receiver.url), mails[0].content);
});

test("a relay that wants STARTTLS, a password and a real name, and is over quota at first", async () => {
  const [port, authority] = [await freePort(), await certificateAuthority()];
  const sessions = [];
  const mails = await startMailServer(port, {
    ...(await authority.issue("localhost")),
    disabledCommands: [],
    allowInsecureAuth: false,
    onMailFrom: (_address, { secure, hostNameAppearsAs }, done) => {
      const isFirst = sessions.push({ secure, hostNameAppearsAs }) === 1;
      done(isFirst ? Object.assign(new Error("over quota"), { responseCode: 550 }) : null);
    },
  });
  const SMTP_URL = `smtp://postman:p%40ss@localhost:${port}?tls=required`;
  const hookhaul = await install({ ...mailSettings(port), SMTP_URL });
  const { api } = await hookhaul.start("all", {}, { env: { SSL_CERT_FILE: authority.certFile } });
  const app = await api.createApp({ failure_notification_emails: [TO] });
  await app.addEndpoint((await startReceiver(400)).url);
  await app.deliver();

  await eventually(() => mails.length > 0, { timeout: 180_000 });
  assert.deepEqual(sessions, Array(2).fill({ secure: true, hostNameAppearsAs: "example.com" }));
});
