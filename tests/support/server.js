import { onCleanup } from "./cleanup.js";

/** What can be done to a private server. Its port and data stay the same throughout. */
export class Server {
  /** The running process, a `Child`. */
  child = null;

  /** Starts it, and waits until it serves. */
  async start() {
    const child = (this.child = await this.launch());
    onCleanup(() => this.child === child && this.discard());
    await child.until(() => this.probe(), { timeout: 180_000, what: "the server to answer" });
    return this;
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  /** A crash: every process of the server gets SIGKILL. */
  async kill() {
    await this.child.kill();
  }

  /** Its connections stay open, but nothing answers until `thaw`. */
  freeze() {
    this.child.signalTree("SIGSTOP");
  }

  thaw() {
    this.child.signalTree("SIGCONT");
  }

  /** The quickest way to end it when its data no longer matters. */
  discard() {
    return this.kill();
  }
}
