// A database with the tables and columns that an import reads of Svix's open-source server.
import { createCipheriv, createHmac, randomBytes } from "node:crypto";

import pg from "pg";

import { onCleanup } from "../support/cleanup.js";
import { install } from "../support/installation.js";

export const ORG = "org_23rb8YdGqMT0qIzpgGwdXfHirMu";
export const MAIN_SECRET = "the main secret";
const DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

const ROW = `id varchar COLLATE "C" PRIMARY KEY, created_at timestamptz NOT NULL DEFAULT now()`;
const EDITED = `${ROW}, updated_at timestamptz NOT NULL DEFAULT now(), deleted boolean NOT NULL DEFAULT false`;
const OF_ORG = `org_id varchar COLLATE "C" NOT NULL DEFAULT '${ORG}'`;
const LAYOUT = `
  CREATE TABLE _sqlx_migrations AS SELECT 20250909214223 AS version;
  CREATE TABLE eventtype (${EDITED}, ${OF_ORG}, name varchar, description varchar DEFAULT '', schemas jsonb,
    feature_flag text, deprecated boolean DEFAULT false);
  CREATE TABLE application (${EDITED}, ${OF_ORG}, uid varchar, name varchar DEFAULT 'Acme', rate_limit integer);
  CREATE TABLE endpoint (${EDITED}, app_id varchar COLLATE "C", uid varchar, url varchar, key bytea, old_keys jsonb,
    description varchar DEFAULT '', event_types_ids jsonb, channels jsonb, headers jsonb, rate_limit integer,
    version integer DEFAULT 1, disabled boolean DEFAULT false);
  CREATE TABLE applicationmetadata (${ROW}, data jsonb);
  CREATE TABLE endpointmetadata (${ROW}, data jsonb);
  CREATE TABLE message (${ROW}, app_id varchar COLLATE "C", uid varchar, event_type varchar DEFAULT 'invoice.paid',
    channels jsonb, payload jsonb, expiration timestamptz DEFAULT now() + interval '90 days');
  CREATE TABLE messagecontent (${ROW}, payload bytea);
  CREATE TABLE messageattempt (${ROW}, msg_id varchar COLLATE "C", endp_id varchar COLLATE "C", url varchar,
    response text DEFAULT '', response_status_code smallint, response_duration_ms bigint DEFAULT 12, trigger_type smallint DEFAULT 0);
  CREATE INDEX ON endpoint (app_id);
  CREATE INDEX ON message (app_id, id);
  CREATE INDEX ON messageattempt (msg_id)`;

/** Seconds since 1,400,000,000, a byte that counts 4 ms, and 15 random ones, in Base62. */
export function newId(prefix, at = Date.now()) {
  const bytes = randomBytes(20);
  bytes.writeUInt32BE(Math.floor(at / 1000) - 1.4e9);
  bytes[4] = (at % 1000) >> 2;
  let [number, digits] = [BigInt(`0x${bytes.toString("hex")}`), ""];
  for (; digits.length < 27; number /= 62n) digits = DIGITS[number % 62n] + digits;
  return `${prefix}_${digits}`;
}

/** A `whsec_` secret as it is stored under a main secret. */
export function sealed(secret, mainSecret = MAIN_SECRET) {
  const [key, nonce] = [createHmac("sha256", mainSecret).update("main").digest(), randomBytes(24)];
  const cipher = createCipheriv(
    "chacha20-poly1305",
    hChaCha20(key, nonce.subarray(0, 16)),
    Buffer.concat([Buffer.alloc(4), nonce.subarray(16)]),
    { authTagLength: 16 },
  );
  const text = cipher.update(secret.slice("whsec_".length), "base64");
  return Buffer.concat([Buffer.of(0x81), nonce, text, cipher.final(), cipher.getAuthTag()]);
}

/** Node has no XChaCha20. Its subkey is the first and last rows of a ChaCha20 block, less what went into them. */
function hChaCha20(key, nonce) {
  const block = createCipheriv("chacha20", key, nonce).update(Buffer.alloc(64));
  const rows = Buffer.concat([block.subarray(0, 16), block.subarray(48)]);
  const given = Buffer.concat([Buffer.from("expand 32-byte k"), nonce]);
  for (let at = 0; at < 32; at += 4) {
    rows.writeUInt32LE((rows.readUInt32LE(at) - given.readUInt32LE(at)) >>> 0, at);
  }
  return rows;
}

/** Its `url` allows no writing. `add` puts rows with the same columns in a table. */
export async function sourceDatabase(servers) {
  const { databaseUrl } = await install({}, servers);
  const client = new pg.Client(databaseUrl).on("error", () => {});
  await client.connect();
  onCleanup(() => client.end());
  await client.query(LAYOUT);
  await client.query(`ALTER DATABASE ${client.database} SET default_transaction_read_only = on`);
  const asText = (value) => (Buffer.isBuffer(value) ? `\\x${value.toString("hex")}` : value);
  const add = async (table, ...rows) => {
    const columns = Object.keys(rows[0]);
    const plain = rows.map((row) => Object.fromEntries(columns.map((it) => [it, asText(row[it])])));
    await client.query(
      `INSERT INTO ${table} (${columns}) SELECT ${columns} FROM json_populate_recordset(NULL::${table}, $1)`,
      [JSON.stringify(plain)],
    );
    return rows[0];
  };
  return { url: databaseUrl, add, query: (...statement) => client.query(...statement) };
}
