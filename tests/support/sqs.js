import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";

import { Child } from "./child.js";
import { eventually } from "./eventually.js";
import { freePort } from "./ports.js";

const LOGIN = {
  region: "eu-west-1",
  access_key_id: "AKIDEXAMPLE",
  secret_access_key: "its/secret",
};

/** An SQS server of one's own, which is moto. */
export async function startSqs() {
  const port = await freePort();
  const server = new Child("moto_server", ["--host", "127.0.0.1", "--port", port]);
  const sqs = new Sqs(`http://127.0.0.1:${port}`);
  await server.until(() => sqs.call("ListQueues", {}));
  return sqs;
}

class Sqs {
  constructor(url) {
    this.url = url;
  }

  async call(action, parameters) {
    const response = await fetch(this.url, {
      method: "POST",
      headers: {
        "content-type": "application/x-amz-json-1.0",
        "x-amz-target": `AmazonSQS.${action}`,
        // It reads the region and the service from this, and checks nothing.
        authorization: `AWS4-HMAC-SHA256 Credential=${LOGIN.access_key_id}/20260101/${LOGIN.region}/sqs/aws4_request, SignedHeaders=host, Signature=0`,
      },
      body: JSON.stringify(parameters),
    });
    const text = await response.text();
    assert.equal(response.status, 200, text);
    return JSON.parse(text || "{}");
  }

  /** Gives what an endpoint takes as its `sqs`. */
  async createQueue({ fifo = false, ...Attributes } = {}) {
    const QueueName = randomBytes(6).toString("hex") + (fifo ? ".fifo" : "");
    if (fifo) Attributes.FifoQueue = "true";
    const { QueueUrl } = await this.call("CreateQueue", { QueueName, Attributes });
    return { queue_url: QueueUrl, ...LOGIN };
  }

  /** Takes some messages out, if there are any: `{ body, headers, system }`. */
  async receive({ queue_url: QueueUrl }) {
    const all = {
      MessageAttributeNames: ["All"],
      AttributeNames: ["All"],
      MaxNumberOfMessages: 10,
    };
    const { Messages = [] } = await this.call("ReceiveMessage", { QueueUrl, ...all });
    const Entries = Messages.map(({ MessageId: Id, ReceiptHandle }) => ({ Id, ReceiptHandle }));
    if (Entries.length) await this.call("DeleteMessageBatch", { QueueUrl, Entries });
    return Messages.map(({ Body: body, Attributes: system, MessageAttributes = {} }) => {
      const named = Object.entries(MessageAttributes).map(([name, it]) => [name, it.StringValue]);
      return { body, system, headers: Object.fromEntries(named) };
    });
  }

  /** The same, until there are `count`. */
  async take(queue, count = 1) {
    const taken = [];
    await eventually(async () => taken.push(...(await this.receive(queue))) >= count, {
      what: `${count} messages in ${queue.queue_url}`,
    });
    return taken;
  }
}
