import { upstream } from '../support/upstream.js';

/** `answer(status, body, headers)` gives work that makes `call` against a server that says so. */
export async function scripted(call) {
  let next;
  const server = await upstream((request, response) => {
    const [status, body, headers] = next;
    if (!status) return;
    const text = typeof body === 'object' ? JSON.stringify(body) : body;
    const type = typeof body === 'object' ? { 'content-type': 'application/json' } : {};
    request.resume().on('end', () => response.writeHead(status, { ...type, ...headers }).end(text));
  });
  return (status?, body?, headers?, options?) => () => {
    next = [status, body, headers];
    return call(server, options);
  };
}
