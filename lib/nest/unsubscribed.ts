import { defer, type Observable } from 'rxjs';
import { microtask } from '../pipeline/timers.js';

const WARN_AFTER_MS = 1000;

/**
 * A protected method runs only when its Observable is subscribed to, though `ClientProxy.emit()`
 * would have sent at once. This watches one of a method's Observables at a time, and warns once.
 */
export class UnsubscribedWatch {
  private watching = false;

  constructor(private readonly warn: () => void) {}

  watch(answer: Observable<unknown>): Observable<unknown> {
    if (this.watching) return answer;
    this.watching = true;
    let timer: NodeJS.Timeout | undefined;
    let settled = false;
    const warn = (): void => {
      settled = true;
      this.warn();
    };
    microtask(() => {
      if (!settled) timer = setTimeout(warn, WARN_AFTER_MS).unref();
    });
    return defer(() => {
      clearTimeout(timer);
      if (!settled) this.watching = false;
      settled = true;
      return answer;
    });
  }
}
