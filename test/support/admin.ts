import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { serve } from './app.js';

/** An app with the admin routes at `/ops`, whose circuits open at the second failure. */
export async function adminApp(circuits, { root, admin, ...server }: any = {}) {
  const guards = [{ canActivate: () => true }];
  const app = await serve(
    { defaults: { failureThreshold: 2, openDuration: '10m', timeout: false }, circuits, ...root },
    { imports: [CircuitBreakerAdminModule.register({ path: 'ops', guards, ...admin })] },
    server,
  );
  const send = async (path, init?): Promise<any> =>
    (await fetch(`${app.url}/ops/${path}`, init)).json();
  const post = (path, body = {}, more = {}) =>
    send(`circuits/${path}`, {
      method: 'POST',
      body: JSON.stringify(body),
      headers: { 'content-type': 'application/json', ...more },
    });
  return { ...app, get: send, post, circuit: app.registry.get(Object.keys(circuits)[0]!) };
}
