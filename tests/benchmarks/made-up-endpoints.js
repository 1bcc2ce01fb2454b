// Endpoints by the hundred thousand, which the API would take minutes to make.
import { createCipheriv, createDecipheriv, randomBytes, randomUUID } from "node:crypto";

const CIPHER = "aes-256-gcm";

/** Gives an app with no endpoint `count` that are alike. */
export async function addEndpoints(hookhaul, app, count, url, fields) {
  const first = await app.addEndpoint(url, fields);
  const model = first.id.slice("ep_".length);
  const [{ secrets }] = await hookhaul.query("SELECT secrets FROM endpoints WHERE id = $1", [
    model,
  ]);
  const key = Buffer.from(hookhaul.settings.ENCRYPTION_KEY, "base64");
  const opened = unseal(key, first.id, secrets);
  const ids = Array.from({ length: count - 1 }, () => randomUUID().replaceAll("-", ""));
  await hookhaul.query(
    `WITH made AS (
       INSERT INTO endpoints (id, app_id, number, subscriptions, secrets, is_active)
       SELECT copy.id, app_id, copy.number + 1, subscriptions, copy.secrets, true
       FROM endpoints, unnest($2::uuid[], $3::bytea[]) WITH ORDINALITY AS copy (id, secrets, number)
       WHERE endpoints.id = $1),
     described AS (
       INSERT INTO endpoint_specs (endpoint_id, spec, subscription_bytes)
       SELECT unnest($2::uuid[]), spec, subscription_bytes FROM endpoint_specs WHERE endpoint_id = $1)
     UPDATE apps SET endpoints_made = $4, config_version = config_version + 1
     WHERE id = (SELECT app_id FROM endpoints WHERE id = $1)`,
    [model, ids, ids.map((id) => seal(key, secrets.subarray(0, 4), `ep_${id}`, opened)), count],
  );
}

function unseal(key, owner, sealed) {
  const cipher = createDecipheriv(CIPHER, key, sealed.subarray(4, 16));
  cipher.setAAD(Buffer.from(owner)).setAuthTag(sealed.subarray(-16));
  return Buffer.concat([cipher.update(sealed.subarray(16, -16)), cipher.final()]);
}

function seal(key, keyId, owner, text) {
  const nonce = randomBytes(12);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(owner));
  return Buffer.concat([keyId, nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
}
