import assert from "node:assert/strict";

import { Api } from "./api.js";
import { Child } from "./child.js";
import { hookhaulBinary } from "./programs.js";

/** This process's environment with `settings` as its only `HOOKHAUL_*` variables. */
export function environment(settings = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HOOKHAUL_"));
  const given = Object.entries(settings).map(([key, value]) => [`HOOKHAUL_${key}`, value]);
  return Object.fromEntries([...inherited, ...given].filter(([, value]) => value !== undefined));
}

/** A running `hookhaul ingest`, `dispatcher`, `scheduler` or `all`. */
export class Role extends Child {
  constructor(args, settings, { binary = hookhaulBinary, env, ...options } = {}) {
    super(binary, args, { env: { ...environment(settings), ...env }, ...options });
    Object.assign(this, { args, settings, binary });
    this.url = `http://${settings.LISTEN}`;
    this.metricsUrl = `http://${settings.METRICS_LISTEN}`;
    this.api = new Api(this.url, settings.ADMIN_KEY);
    if (process.env.TEST_LOGS) this.process.stderr.pipe(process.stderr);
  }

  /** The JSON log lines so far, parsed. */
  get logs() {
    const lines = this.stderr.split("\n").slice(0, -1);
    return lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  }

  /** Waits for a log line that matches `pattern`, and gives it. */
  logged(pattern) {
    const line = () => this.stderr.split("\n").find((line) => pattern.test(line)) ?? false;
    return this.until(line, { what: `a log line like ${pattern}` });
  }

  /** Asks for a path of `METRICS_LISTEN`, such as `/readyz`: `{ status, text }`. */
  probe(path) {
    return new Api(this.metricsUrl).request("GET", path);
  }

  async ready() {
    const check = async () => assert.equal((await this.probe("/readyz")).status, 200);
    await this.until(check, { timeout: 120_000, what: "readiness" });
    return this;
  }

  /** The sum of the series called `name` that have these labels. Fails if there is none. */
  async metric(name, labels = {}) {
    const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
    const series = (await this.probe("/metrics")).text
      .split("\n")
      .filter((line) => line.split(/[{ ]/)[0] === name)
      .filter((line) => wanted.every((label) => line.includes(label)));
    assert.ok(series.length > 0, `${this.name} has no metric ${name}{${wanted}}`);
    return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
}
