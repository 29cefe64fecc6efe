/** A few workers behind a queue. Like most servers, they also do work that nobody waits for. */
export class Workers {
  private readonly queue: (() => void)[] = [];
  private busy = 0;

  constructor(
    private readonly count: number,
    private readonly msEach: number,
  ) {}

  get perSecond(): number {
    return (this.count * 1000) / this.msEach;
  }

  get waiting(): number {
    return this.queue.length;
  }

  take(done: () => void): void {
    if (this.busy === this.count) return void this.queue.push(done);
    this.busy++;
    setTimeout(() => {
      done();
      this.busy--;
      const next = this.queue.shift();
      if (next) this.take(next);
    }, this.msEach).unref();
  }
}
