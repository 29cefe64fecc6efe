import type { Limiter } from '../contracts.js';
import { OPEN } from './breaker.js';

/** In a fleet, a probe needs its turn among the instances as well. */
export const lease: Limiter = {
  acquire({ call, permit }) {
    const granted = !permit!.probe || call.circuit.lease(permit!);
    if (typeof granted === 'boolean') return granted ? undefined : OPEN;
    return (done) => {
      let waiting = true;
      void granted.then((yes) => waiting && done(yes ? undefined : OPEN));
      return () => (waiting = false);
    };
  },
};
