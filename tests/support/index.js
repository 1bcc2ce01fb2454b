// What test files import. Whatever they start is ended after their last test.
import { after } from "node:test";

import { cleanUp } from "./cleanup.js";

export { Api } from "./api.js";
export { Broker } from "./broker.js";
export { certificateAuthority } from "./certificates.js";
export { Child, outputOf, run } from "./child.js";
export { onCleanup, temporaryFolder } from "./cleanup.js";
export { eventually } from "./eventually.js";
export { install, startHookhaul } from "./installation.js";
export { freePort } from "./ports.js";
export { query, startPostgres } from "./postgres.js";
export { findProgram, hookhaulBinary, postgresProgram, repository } from "./programs.js";
export { startRabbitmq } from "./rabbitmq.js";
export { startReceiver, startTcpReceiver } from "./receiver.js";
export { environment } from "./role.js";
export { verifyJwt, verifyStandard } from "./signatures.js";
export { startSqs } from "./sqs.js";

after(cleanUp);
