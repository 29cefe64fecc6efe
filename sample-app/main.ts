import { randomBytes } from 'node:crypto';
import { parseArgs } from 'node:util';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { Provider } from './stand-in/provider.js';
import { sendTraffic } from './stand-in/traffic.js';

const { values } = parseArgs({ options: { traffic: { type: 'boolean' } } });
const { PORT = '3000', REDIS_URL: redisUrl, OPERATOR_PASSWORD } = process.env;
const operatorPassword = OPERATOR_PASSWORD || randomBytes(6).toString('hex');

const provider = await new Provider().listen();
const app = await NestFactory.create(
  AppModule.with({ providerUrl: provider.url, operatorPassword, redisUrl }),
  { forceCloseConnections: true },
);
await app.enableShutdownHooks().listen(PORT, '127.0.0.1');
const url = await app.getUrl();
if (values.traffic) sendTraffic(url);

console.log(`
The shop      curl -X POST ${url}/orders
              curl ${url}/recommendations
              curl ${url}/sellers/acme/stock
              curl ${url}/search
              curl ${url}/shipping
              curl -N ${url}/advice
Health        ${url}/health
Metrics       ${url}/metrics
Dashboard     ${url}/admin   (user operator, password ${operatorPassword})

Break it      curl -X PUT '${provider.url}/payments?mode=failing'
              Paths: /payments, /recommendations, /stock/acme, /search, /shipping, /advice.
              Modes: healthy, failing, hanging.
Traffic       ${values.traffic ? 'is flowing' : 'npm start -- --traffic'}
`);
