import { LimitEffectCheck } from './limit-effect-check.js';
import { RECENT_ANSWERS } from './traffic.js';

/** How far from the usual time towards the timeout calls are late, and just under it, the aim. */
const LATE = 0.5;
const AIM = 0.45;
/** A rise by this share of the way to the timeout, from one answer to the next, is no queue. */
const JUMP = 0.3;
/** Without a limit, the usual time follows a slower dependency over this many rounds of calls. */
const ROUNDS_TO_LEARN = 200;

/**
 * Tells a dependency's own time from time in its queue. Times are shares of each call's timeout,
 * so that calls with different ones can be compared.
 */
export class Latency {
  /** NaN until the first answer. */
  recent = NaN;
  private usual = 1;
  private effectCheck?: LimitEffectCheck = undefined;

  get late(): number {
    return this.usual + LATE * (1 - this.usual);
  }

  get aim(): number {
    return this.usual + AIM * (1 - this.usual);
  }

  /** Takes the next answer's time for the usual one. */
  startOver(): void {
    this.recent = NaN;
  }

  /** A queue grows bit by bit, so a leap from the usual time is the dependency's new speed. */
  noteJump(took: number): void {
    const step = JUMP * (1 - this.usual);
    if (this.recent < this.usual + step / 2 && took > this.recent + step) this.startOver();
  }

  record(took: number): void {
    if (Number.isNaN(this.recent)) this.usual = this.recent = took;
    this.recent += (took - this.recent) / RECENT_ANSWERS;
    this.usual = Math.min(this.usual, this.recent);
  }

  /** Not for answers under a limit, whose time is our own queue and must not become usual. */
  learn(took: number, load: number): void {
    this.record(took);
    this.usual += (this.recent - this.usual) / (ROUNDS_TO_LEARN * load);
    if (this.effectCheck?.passed(load)) this.effectCheck = undefined;
  }

  /** A limit comes on. If one was just lifted as useless, that was wrong. */
  limited(): void {
    this.usual = Math.min(this.usual, this.effectCheck?.former ?? 1);
    this.effectCheck?.reopen();
  }

  resized(cut: number): void {
    (this.effectCheck ??= new LimitEffectCheck()).resized(cut);
  }

  /** Whether this answer shows that the limit is of no use. Its time is then the usual one. */
  isIneffective(took: number, limit: number): boolean {
    const own = this.effectCheck!.answered(took, limit, this.aim);
    if (own === undefined) return false;
    this.effectCheck!.former = this.usual;
    this.usual = own;
    return true;
  }
}
