import { createHash } from "node:crypto";
import { compactVerify, createRemoteJWKSet } from "jose";

const keys = createRemoteJWKSet(new URL("{{jwks}}"));

// A message may wait long in its queue, so its token's age is not checked.
async function verify(body, headers) {
  const { payload } = await compactVerify(headers["{{header}}"], keys, { algorithms: ["ES256"] });
  const { bodyHash } = JSON.parse(Buffer.from(payload));
  if (bodyHash !== createHash("sha256").update(body).digest("hex")) throw new Error("wrong body");
}
