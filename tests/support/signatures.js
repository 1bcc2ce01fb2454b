// What a receiver does, with the libraries a receiver would use. Both throw on a forgery.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";

import jwt from "jsonwebtoken";
import { Webhook } from "standardwebhooks";

export function verifyStandard({ body, headers }, secret) {
  new Webhook(secret).verify(body, headers);
}

/** Gives the token's claims. */
export function verifyJwt({ body, headers }, publicKey, options = {}) {
  const {
    header = "x-wildo-webhook-signature",
    issuer = "wildo-application",
    audience = "WEBHOOK",
  } = options;
  const claims = jwt.verify(headers[header], publicKey, {
    algorithms: ["ES256"],
    issuer,
    audience,
  });
  const hash = createHash("sha256").update(body).digest("hex");
  assert.equal(claims.bodyHash, hash, "the body hash differs");
  return claims;
}
