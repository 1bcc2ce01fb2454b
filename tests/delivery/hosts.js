import { createSocket } from "node:dgram";
import { once } from "node:events";
import { isIP } from "node:net";

import { onCleanup } from "../support/index.js";

const FAMILIES = { 1: 4, 28: 6 };
const [NO_ERROR, NO_SUCH_NAME] = [0, 3];

/**
 * A name server on loopback: `{ NAME_SERVERS, asked }`. `zone` maps a name to its addresses, and may be changed.
 * A question for which `ignores(name, family)` holds gets no answer.
 */
export async function startNameServer(zone, { ignores = () => false, ttl = () => 60 } = {}) {
  const [socket, asked] = [createSocket("udp4"), []];
  socket.on("message", (query, from) => {
    const { name, type, end } = readQuestion(query);
    asked.push(name);
    if (ignores(name, FAMILIES[type])) return;
    const addresses = (zone[name] ?? []).filter((address) => isIP(address) === FAMILIES[type]);
    const code = zone[name] ? NO_ERROR : NO_SUCH_NAME;
    const header = words(query.readUInt16BE(0), 0x8580 | code, 1, addresses.length, 0, 0);
    const records = addresses
      .map(bytesOf)
      .flatMap((bytes) => [words(0xc00c, type, 1, 0, ttl(name), bytes.length), bytes]);
    socket.send(
      Buffer.concat([header, query.subarray(12, end), ...records]),
      from.port,
      from.address,
    );
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  onCleanup(() => socket.close());
  return { NAME_SERVERS: `127.0.0.1:${socket.address().port}`, asked };
}

function readQuestion(query) {
  const labels = [];
  let at = 12;
  for (; query[at] > 0; at += query[at] + 1)
    labels.push(query.toString("latin1", at + 1, at + 1 + query[at]));
  return { name: labels.join(".").toLowerCase(), type: query.readUInt16BE(at + 1), end: at + 5 };
}

function words(...numbers) {
  return Buffer.from(numbers.flatMap((number) => [number >> 8, number & 0xff]));
}

/** Of IPv6 addresses it knows only loopback. */
function bytesOf(address) {
  return address === "::1"
    ? words(0, 0, 0, 0, 0, 0, 0, 1)
    : Buffer.from(address.split(".").map(Number));
}
