// Frames written out by hand, for messages that amqplib refuses to make and RabbitMQ relays all the same.

const bytes = (value) => Buffer.from(value);
const number = (value, size) =>
  bytes(
    value
      .toString(16)
      .padStart(2 * size, "0")
      .match(/../g)
      .map((pair) => parseInt(pair, 16)),
  );
const short = (text) => Buffer.concat([number(bytes(text).length, 1), bytes(text)]);

/** Bytes behind their length, as a long string, an array or a table has them. */
export const sized = (value) => Buffer.concat([number(bytes(value).length, 4), bytes(value)]);

/** One field of a table. `type` is its letter. */
export const field = (name, type, value) => Buffer.concat([short(name), bytes(type), bytes(value)]);

/** In their order on the wire. All are given as text or bytes, and `headers` as a list of fields. */
const PROPERTIES = {
  contentType: short,
  contentEncoding: short,
  headers: (fields) => sized(Buffer.concat(fields)),
  deliveryMode: bytes,
  priority: bytes,
  correlationId: short,
  replyTo: short,
  expiration: short,
  messageId: short,
  timestamp: bytes,
  type: short,
  userId: short,
  appId: short,
  clusterId: short,
};

function frame(type, channel, ...parts) {
  return Buffer.concat([
    number(type, 1),
    number(channel, 2),
    sized(Buffer.concat(parts)),
    bytes([0xce]),
  ]);
}

/** The frames that publish a message with a small body. */
export function publishFrames(channel, exchange, { routingKey, body, ...properties }) {
  const given = Object.entries(PROPERTIES)
    .map(([name, encode], place) => ({ value: properties[name], encode, flag: 0x8000 >> place }))
    .filter(({ value }) => value !== undefined);
  const flags = given.reduce((sum, { flag }) => sum + flag, 0);
  const header = [number(60, 2), number(0, 2), number(bytes(body).length, 8), number(flags, 2)];
  return Buffer.concat([
    frame(
      1,
      channel,
      number(60, 2),
      number(40, 2),
      number(0, 2),
      short(exchange),
      short(routingKey),
      number(0, 1),
    ),
    frame(2, channel, ...header, ...given.map(({ value, encode }) => encode(value))),
    frame(3, channel, bytes(body)),
  ]);
}
