import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";

import { outputOf } from "./child.js";
import { temporaryFolder } from "./cleanup.js";

/**
 * A private CA: `{ certFile, cert, issue, intermediate }`. `issue("localhost", "127.0.0.1")` makes a server's
 * `{ cert, key, certFile, keyFile }` for those names.
 */
export function certificateAuthority() {
  return authorityUnder(undefined, "Test authority");
}

async function authorityUnder(issuer, name) {
  const authority = await certificate(name, ["basicConstraints=critical,CA:TRUE"], issuer);
  const issue = (...names) => {
    const alternatives = names.map((name) => `${isIP(name) ? "IP" : "DNS"}:${name}`);
    const extensions = ["basicConstraints=critical,CA:FALSE", `subjectAltName=${alternatives}`];
    return certificate(names[0], extensions, authority);
  };
  return { ...authority, issue, intermediate: () => authorityUnder(authority, `Under ${name}`) };
}

/** What a plain `openssl req -x509` makes: it calls itself an authority, and has `names` only if asked. */
export function selfSigned(subject, ...names) {
  const alternatives = names.map((name) => `subjectAltName=DNS:${name}`);
  return certificate(subject, ["basicConstraints=critical,CA:TRUE", ...alternatives]);
}

async function certificate(subject, extensions, issuer) {
  const folder = temporaryFolder("certificate");
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  await outputOf("openssl", [
    ...["req", "-x509", "-days", "2", "-subj", `/CN=${subject}`, "-config", "/dev/null"],
    ...["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
    ...["-keyout", keyFile, "-out", certFile],
    ...extensions.flatMap((extension) => ["-addext", extension]),
    ...(issuer ? ["-CA", issuer.certFile, "-CAkey", issuer.keyFile] : []),
  ]);
  const [cert, key] = [certFile, keyFile].map((file) => readFileSync(file, "utf8"));
  return { cert, key, certFile, keyFile };
}
