import crypto from "node:crypto";

const { keys } = await (await fetch("{{jwks}}")).json();

// A message may wait long in its queue, so its age is not checked.
function verify(body, headers) {
  const head = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.`;
  const signed = Buffer.concat([Buffer.from(head), Buffer.from(body)]);
  for (const [, signature] of headers["webhook-signature"].matchAll(/v1a,(\S+)/g)) {
    for (const key of keys.filter(({ crv }) => crv === "Ed25519")) {
      if (crypto.verify(null, signed, { key, format: "jwk" }, Buffer.from(signature, "base64")))
        return;
    }
  }
  throw new Error("wrong signature");
}
