import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { join } from "node:path";

import { outputOf } from "./child.js";
import { temporaryFolder } from "./cleanup.js";

/**
 * A private CA: `{ certFile, cert, issue }`. `issue("localhost", "127.0.0.1")` makes a server's
 * `{ cert, key, certFile, keyFile }` for those names.
 */
export async function certificateAuthority() {
  const authority = await certificate("Test authority", ["basicConstraints=critical,CA:TRUE"]);
  const issue = (...names) => {
    const alternatives = names.map((name) => `${isIP(name) ? "IP" : "DNS"}:${name}`);
    const extensions = ["basicConstraints=critical,CA:FALSE", `subjectAltName=${alternatives}`];
    return certificate(names[0], extensions, authority);
  };
  return { ...authority, issue };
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
