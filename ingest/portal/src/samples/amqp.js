import amqp from "amqplib";
// verify
const EXCHANGE = "{{exchange}}";
const BINDING = "{{binding}}";
const QUEUES = "{{queues}}";

async function handle(id, body) {
  // An event can come twice, so remember its id.
  console.log(id, body.toString());
}

const connection = await amqp.connect(process.env.AMQP_URL);
const channel = await connection.createChannel();
await channel.prefetch(1);
for (const queue of QUEUES) {
  await channel.assertQueue(queue, { durable: true });
  if (EXCHANGE) await channel.bindQueue(queue, EXCHANGE, BINDING);
  // An error ends the program, and the message stays in the queue.
  await channel.consume(queue, async (message) => {
    const { headers } = message.properties;
    await verify(message.content, headers);
    await handle(message.properties.messageId, message.content);
    channel.ack(message);
  });
}
