import { execFileSync, spawn } from "node:child_process";
import { basename } from "node:path";

import { onCleanup, onExit } from "./cleanup.js";
import { eventually, Hopeless } from "./eventually.js";

/** A process with its output kept. It never outlives the test file. */
export class Child {
  stdout = "";
  stderr = "";
  /** `{ code, signal }` once it has ended. */
  exit = null;

  /** Takes the options of `spawn`, and `input` for its standard input. */
  constructor(program, args = [], { input, ...options } = {}) {
    this.name = [basename(program), ...args].join(" ");
    this.process = spawn(program, args, options);
    this.pid = this.process.pid;
    for (const stream of ["stdout", "stderr"]) {
      this.process[stream].setEncoding("utf8").on("data", (text) => (this[stream] += text));
    }
    this.process.on("error", (error) => (this.stderr += `${error.message}\n`));
    // A program is free to exit without reading its input.
    this.process.stdin.on("error", () => {}).end(input);
    this.exited = new Promise((resolve) => {
      this.process.on("close", (code, signal) => resolve((this.exit = { code, signal })));
    });
    onCleanup(() => this.kill());
    onExit(() => this.signalTree("SIGKILL"));
  }

  get output() {
    return this.stdout + this.stderr;
  }

  signal(name) {
    this.process.kill(name);
  }

  /** Signals the process and all that descend from it. */
  signalTree(name) {
    if (!this.pid || this.process.exitCode !== null || this.process.signalCode !== null) return;
    for (const pid of processTree(this.pid)) {
      try {
        process.kill(pid, name);
      } catch (error) {
        if (error.code !== "ESRCH") throw error;
      }
    }
  }

  /** Asks it to end, and gives `{ code, signal }` when it has. */
  stop(signal = "SIGTERM") {
    this.signal(signal);
    return this.exited;
  }

  kill() {
    this.signalTree("SIGKILL");
    return this.exited;
  }

  /** Like `eventually`, but gives up when the process ends, and shows its last output. */
  async until(check, options) {
    try {
      return await eventually(() => {
        if (this.exit) throw new Hopeless(`ended with ${JSON.stringify(this.exit)}`);
        return check();
      }, options);
    } catch (cause) {
      throw new Error(`${this.name}: ${cause.message}\n${this.output.slice(-4000)}`, { cause });
    }
  }
}

/** Runs a program to its end: `{ code, signal, stdout, stderr }`. */
export async function run(program, args, { timeout = 120_000, ...options } = {}) {
  const child = new Child(program, args, options);
  const deadline = setTimeout(() => child.kill(), timeout);
  const exit = await child.exited;
  clearTimeout(deadline);
  return { ...exit, stdout: child.stdout, stderr: child.stderr };
}

/** Runs a program that must succeed, and gives its standard output. */
export async function outputOf(program, args, options) {
  const { code, signal, stdout, stderr } = await run(program, args, options);
  if (code !== 0) {
    throw new Error(
      `${program} ${args.join(" ")} ended with ${signal ?? code}\n${stdout}${stderr}`,
    );
  }
  return stdout;
}

function processTree(root) {
  const table = execFileSync("ps", ["-A", "-o", "pid=", "-o", "ppid="], { encoding: "utf8" });
  const rows = table.split("\n").map((row) => row.trim().split(/\s+/).map(Number));
  const tree = [root];
  for (const parent of tree) {
    tree.push(...rows.filter(([, ppid]) => ppid === parent).map(([pid]) => pid));
  }
  return tree;
}
