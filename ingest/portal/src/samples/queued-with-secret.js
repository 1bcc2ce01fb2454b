import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.SIGNING_SECRET);

// A message may wait long in its queue, and `webhook.verify` would refuse it after five minutes.
function verify(body, headers) {
  const sentAt = new Date(headers["{{timestamp}}"] * 1000);
  const expected = webhook.sign(headers["{{id}}"], sentAt, body);
  if (!headers["{{signature}}"].split(" ").includes(expected)) throw new Error("wrong signature");
}
