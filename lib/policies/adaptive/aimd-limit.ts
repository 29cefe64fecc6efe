import type { SentCall, Traffic } from './traffic.js';

/** What a rejection takes off. Ten of them halve the limit. */
const STEP = 0.07;
/** The most that one call adds, unless far more are refused than pass. */
const FASTEST_GROWTH = 0.1;
/** A limit that refuses nothing is not being tested, so each refusal lets this many raise it. */
const RISES = 3;
/** The calls that a new limit is taken to have passed, and the most that an old one recalls. */
const PRESUMED_CALLS = 20;
const MEMORY = 10_000;
/** After a trial that did not help, the next needs this many times the evidence. */
const BACK_OFF = 3;
/** That demand fades over some hundreds of calls without a rejection. */
const FADING = 0.998;

/**
 * Finds the most that a dependency takes without rejecting calls, in any unit, much as TCP's AIMD
 * does: each rejection cuts the limit by a share, and it grows back while calls are accepted. The
 * growth follows a cubic curve, as in CUBIC. Rejections may have nothing to do with load, so the
 * limit comes on as a trial, and lifts if sending less does not end them.
 */
export abstract class AimdLimit {
  /** `Infinity` while it is off. */
  value = Infinity;
  refusedAt = 0;
  protected evidence = 0;
  private needed: number;
  private lastRejected = 0;
  private sentSinceRejection = 0;
  /** Since the evidence began, or since the limit came on. */
  private after = 0;
  private rejections = 0;
  private shareBefore = 0;
  private peak = 0;
  /** The mean value since the last rejection. */
  private held = 0;
  private streak = 0;
  private rises = 0;
  private passed = 0;
  private offered = 0;

  constructor(
    private readonly leastEvidence: number,
    private readonly tolerated: number,
  ) {
    this.needed = leastEvidence;
  }

  get on(): boolean {
    return this.value < Infinity;
  }

  refused(now: number): void {
    this.refusedAt = now;
    this.rises = RISES;
    this.offered++;
  }

  sent(): void {
    const isCalm = ++this.sentSinceRejection * this.tolerated >= this.evidence;
    if (isCalm) this.needed = Math.max(this.leastEvidence, this.needed * FADING);
    if (this.on && this.rises-- > 0) this.grow();
  }

  rejected(call: SentCall, traffic: Traffic, now: number): void {
    const { sent } = traffic;
    this.sentSinceRejection = 0;
    if (this.on) return call.serial > this.after ? this.decrease(sent) : undefined;
    // In the order of sending, since a batch's few quick errors all arrive together.
    const sentSince = Math.abs(call.serial - this.lastRejected);
    this.evidence = Math.max(0, this.evidence - this.tolerated * sentSince);
    this.lastRejected = call.serial;
    if (this.evidence === 0) this.countFrom(call.serial - 1);
    this.rejections++;
    if (++this.evidence < this.needed) return;
    const calls = Math.max(sent - this.after, this.rejections + 1);
    this.shareBefore = this.rejections / calls;
    this.value = this.peak = this.held = this.startAt(1 - this.shareBefore, traffic, call);
    this.passed = this.offered = PRESUMED_CALLS;
    this.streak = this.rises = 0;
    this.refusedAt = now;
    this.countFrom(sent);
  }

  lift(): void {
    this.value = Infinity;
    this.evidence = 0;
  }

  /** The first value, from the share of calls that were accepted. */
  protected abstract startAt(accepted: number, traffic: Traffic, call: SentCall): number;

  private countFrom(serial: number): void {
    this.after = serial;
    this.rejections = 0;
  }

  /**
   * Regains one step in a cycle: slowly at first, then steeply, so that new room is soon found.
   * As with probes, a cycle lasts twice the root of the calls offered so far.
   */
  private grow(): void {
    if (this.offered > MEMORY) [this.passed, this.offered] = [this.passed / 2, this.offered / 2];
    const cycle = (2 * ++this.passed) / Math.sqrt(++this.offered);
    const growth = ((4 * STEP) / cycle) * (++this.streak / cycle) ** 3;
    this.value *= 1 + Math.min(Math.max(FASTEST_GROWTH, 1 / (1 + cycle)), growth);
    this.held += (this.value - this.held) / this.streak;
  }

  private decrease(sent: number): void {
    // The last rise overshot, so the truth lies between it and what had held.
    this.value = this.held = Math.sqrt(this.value * this.held) * (1 - STEP);
    this.peak = Math.max(this.peak, this.value);
    this.streak = 0;
    const helps = ++this.rejections / (sent - this.after) < this.shareBefore / 2;
    // One that helps and still falls far is out of date, and is quicker measured anew.
    if (this.value > this.peak / (helps ? 4 : 2)) return;
    if (!helps) this.needed *= BACK_OFF;
    this.lift();
  }
}
