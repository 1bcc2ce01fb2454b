// A collector that decodes OTLP's protobuf. The numbers are those of opentelemetry/proto/trace/v1/trace.proto.
import { gunzipSync } from "node:zlib";

import { startReceiver } from "./receiver.js";

/** The request with its body unpacked. */
export function plain({ path, headers, body }) {
  return { path, headers, body: headers["content-encoding"] === "gzip" ? gunzipSync(body) : body };
}

/** A receiver whose `spans()` are all that it has been sent. */
export async function startCollector() {
  const collector = await startReceiver();
  const spans = () =>
    collector.requests.map(plain).flatMap(({ body }) => fields(body)(1).flatMap(ofResource));
  return Object.assign(collector, { spans });
}

function ofResource(bytes) {
  const field = fields(bytes);
  const resource = attributes(fields(field(1)[0])(1));
  return field(2).flatMap((scope) => fields(scope)(2).map((one) => ({ ...span(one), resource })));
}

function span(bytes) {
  const field = fields(bytes);
  const [trace, id, parent] = [1, 2, 4].map((number) => field(number)[0]?.toString("hex"));
  const failed = field(15).some((status) => fields(status)(3)[0] === 2);
  return { trace, id, parent, name: String(field(5)[0]), attributes: attributes(field(9)), failed };
}

function attributes(list) {
  const pairs = list.map(fields).map((pair) => {
    const value = fields(pair(2)[0]);
    return [String(pair(1)[0]), value(1)[0]?.toString() ?? value(3)[0] ?? Boolean(value(2)[0])];
  });
  return Object.fromEntries(pairs);
}

/** Gives a function from a field's number to its values: numbers, or bytes. */
function fields(bytes) {
  let at = 0;
  const varint = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * varint());
  const take = (length) => bytes.subarray(at, (at += length));
  const readers = { 0: varint, 1: () => take(8), 2: () => take(varint()), 5: () => take(4) };
  const found = {};
  while (at < bytes.length) {
    const tag = varint();
    (found[tag >> 3] ??= []).push(readers[tag & 7]());
  }
  return (number) => found[number] ?? [];
}
