import { SQS } from "@aws-sdk/client-sqs";
// verify
const QueueUrl = "{{url}}";
const sqs = new SQS({ region: "{{region}}", endpoint: new URL(QueueUrl).origin });

async function handle(id, body) {
  // An event can come twice, so remember its id.
  console.log(id, body);
}

// An error ends the program, and the message stays in the queue.
while (true) {
  const { Messages = [] } = await sqs.receiveMessage({
    QueueUrl,
    MaxNumberOfMessages: 10,
    WaitTimeSeconds: 20,
    MessageAttributeNames: ["All"],
  });
  for (const { Body, MessageAttributes, ReceiptHandle } of Messages) {
    const headers = Object.fromEntries(
      Object.entries(MessageAttributes).map(([name, value]) => [name, value.StringValue]),
    );
    await verify(Body, headers);
    await handle(headers["{{id}}"], Body);
    await sqs.deleteMessage({ QueueUrl, ReceiptHandle });
  }
}
