import { eventually } from "../../support/index.js";

/** Keeps a receiver's requests open while it is shut. Give the receiver its `answer`. */
export class Gate {
  /** The requests that are kept, and whose sender is still there. */
  waiting = new Set();
  /** The most that were ever open at once. */
  peak = 0;
  #opened = Promise.resolve();
  #open;

  /** `afterwards` answers a request once it is through. */
  constructor(afterwards = () => 200) {
    this.answer = async (request, response) => {
      this.waiting.add(request);
      this.peak = Math.max(this.peak, this.waiting.size);
      response.on("close", () => this.waiting.delete(request));
      await this.#opened;
      const reply = await afterwards(request);
      this.waiting.delete(request);
      return reply;
    };
  }

  shut() {
    this.#opened = new Promise((resolve) => (this.#open = resolve));
    return this;
  }

  open() {
    this.#open();
  }

  /** Waits until `count` requests are kept, and gives them. */
  holding(count) {
    return eventually(() => this.waiting.size >= count && [...this.waiting], {
      what: `${count} open requests`,
    });
  }
}
