// Test files run side by side, and a restarted server must find its port still free. So ports come
// from below the range that the kernel hands out, and each is reserved against other test
// processes by holding the UDP port of the same number.
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/** A loopback port that nothing listens on, and no other test will be given. */
export async function freePort() {
  for (;;) {
    const port = randomInt(16_000, 32_000);
    const reservation = createSocket("udp4").unref();
    try {
      await once(reservation.bind(port, "127.0.0.1"), "listening");
      const probe = createServer().listen(port, "127.0.0.1");
      await once(probe, "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      reservation.close();
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}
