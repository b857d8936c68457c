// Behind a load balancer, one instance after another answers the same question.

/**
 * Remembers each instance's latest answer for a while, so that the page does not flicker
 * between them.
 * @template {{instance: string}} Answer
 */
export class Instances {
  /** @type {Map<string, {answer: Answer, age: number}>} */
  #heard = new Map();
  #patience;

  /** @param {number} patience how many answers from others it takes to forget an instance */
  constructor(patience) {
    this.#patience = patience;
  }

  /** @param {Answer} answer */
  hear(answer) {
    for (const [name, heard] of this.#heard) {
      heard.age++;
      if (heard.age > this.#patience) this.#heard.delete(name);
    }
    this.#heard.set(answer.instance, { answer, age: 0 });
  }

  /** The instance that has been answering for longest comes first. */
  get answers() {
    return [...this.#heard.values()].map(({ answer }) => answer);
  }

  clear() {
    this.#heard.clear();
  }
}
