import { text } from 'node:stream/consumers';
import { boot } from '../support/app.js';
import { upstream } from '../support/upstream.js';

/** A host that answers `/503` with that status, never `/hang`, and without end `/503/endless`. */
export async function host() {
  const received: any[] = [];
  const server = await upstream(async (request, response) => {
    const { method, headers, url } = request;
    const body = await text(request).catch(() => '');
    received.push({ method, headers, url, body });
    const [, status, manner] = url.split(/[/?]/);
    if (status === 'hang') return;
    response.writeHead(+status, { 'content-type': 'application/json' });
    if (manner === 'endless') response.write('[');
    else response.end(JSON.stringify({ body }));
  });
  return { ...server, received };
}

export async function circuitWith(options = {}, metadata = {}) {
  const booted = await boot({ circuits: { http: options } }, metadata);
  const events: any[] = [];
  booted.registry.events$.subscribe((event) => events.push(event));
  return { ...booted, events, circuit: booted.registry.get('http') };
}
