import { parseArgs } from 'node:util';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { keptPassword, PASSWORD_FILE } from './operations/operator-password.js';
import { Provider } from './stand-in/provider.js';
import { sendTraffic } from './stand-in/traffic.js';

const { values } = parseArgs({ options: { traffic: { type: 'boolean' } } });
const { PORT = '3000', REDIS_URL: redisUrl, OPERATOR_PASSWORD } = process.env;
const operatorPassword = OPERATOR_PASSWORD || keptPassword();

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
A paced job   curl -X POST -u operator:${operatorPassword} ${url}/catalog/import
Health        ${url}/health
Metrics       ${url}/metrics
Dashboard     ${url}/admin   (any user name, password ${operatorPassword})
              The password is OPERATOR_PASSWORD, or else the one kept in ${PASSWORD_FILE}.

Break it      curl -X PUT '${provider.url}/payments?mode=failing'
              Paths: /payments, /recommendations, /stock/acme, /search, /shipping, /advice.
              Modes: healthy, failing, hanging.
A fleet       Start several shops with the same REDIS_URL, each on its own PORT.
Traffic       ${values.traffic ? 'is flowing' : 'npm start -- --traffic'}
`);
