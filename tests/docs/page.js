import assert from "node:assert/strict";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";

import {
  Child,
  environment,
  hookhaulBinary,
  outputOf,
  repository,
  temporaryFolder,
} from "../support/index.js";

/** A page of the manual, whose fenced samples can be run. */
export class Page {
  #samples = [];
  #taken = new Set();

  constructor(name) {
    this.text = readFileSync(join(repository, "docs", name), "utf8");
    let heading;
    for (const { groups } of this.text.matchAll(
      /^#+ (?<title>[^\n]+)$|^```(?<language>\w+)\n(?<code>.*?)^```$/gms,
    )) {
      if (groups.title) heading = groups.title;
      else this.#samples.push({ heading, ...groups });
    }
  }

  /** The samples in one language under one heading, joined. */
  sample(heading, language = "sh") {
    const found = this.#samples.filter((s) => s.heading === heading && s.language === language);
    assert.ok(found.length > 0, `no ${language} sample under "${heading}"`);
    for (const sample of found) this.#taken.add(sample);
    return found.map(({ code }) => code).join("");
  }

  assertEverySampleWasUsed() {
    const unused = this.#samples.filter((sample) => !this.#taken.has(sample));
    assert.deepEqual(unused, []);
  }
}

/** Runs a script as a reader would, beside `hookhaul`, and gives what it printed. */
export function shell(script, hookhaul, variables) {
  const folder = temporaryFolder("sample");
  symlinkSync(hookhaulBinary, join(folder, "hookhaul"));
  const env = {
    ...environment({ ...hookhaul.settings, URL: hookhaul.api.url, API_KEY: hookhaul.api.key }),
    PATH: folder + delimiter + process.env.PATH,
    ...variables,
  };
  return outputOf("bash", ["-euo", "pipefail", "-c", script], { cwd: folder, env });
}

/** The same, for a script that prints JSON values: gives them all. */
export async function printedBy(script, hookhaul, variables) {
  const input = await shell(script, hookhaul, variables);
  return JSON.parse(await outputOf("jq", ["--slurp", "."], { input }));
}

/** Saves JavaScript samples under the names in their first lines, and starts the first. */
export function startProgram(samples, variables) {
  const folder = temporaryFolder("sample");
  symlinkSync(join(repository, "tests/node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  const names = samples.map((code) => code.match(/^\/\/ ([\w-]+\.js)/)[1]);
  names.forEach((name, index) => writeFileSync(join(folder, name), samples[index]));
  return new Child(process.execPath, [names[0]], { cwd: folder, env: variables });
}
