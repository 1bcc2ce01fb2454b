import { createHash } from "node:crypto";

/** Choices that depend on the seed alone. */
export class Random {
  #drawn = 0;

  constructor(seed) {
    this.seed = seed;
  }

  /** A whole number from `least` to `most`. */
  between(least, most) {
    const digest = createHash("sha256").update(`${this.seed} ${this.#drawn++}`).digest();
    return least + (digest.readUInt32BE() % (most - least + 1));
  }

  pick(choices) {
    return choices[this.between(0, choices.length - 1)];
  }

  /** The choices without end, in shuffled rounds, so that even a short run has variety. */
  *rounds(choices) {
    for (;;) {
      const left = [...choices];
      while (left.length > 0) yield left.splice(this.between(0, left.length - 1), 1)[0];
    }
  }
}
