// The decorator adds an injected property to a class that has one of its own.
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { ContextIdFactory, ModuleRef, NestFactory, REQUEST } from '@nestjs/core';
import {
  CircuitBreaker,
  CircuitBreakerModule,
  CircuitBreakerRegistry,
} from 'nestjs-circuit-breaker';

@Injectable({ scope: Scope.REQUEST })
class Session {
  @Inject(REQUEST) private readonly request?: { id: number };

  @CircuitBreaker('sessions')
  async id() {
    return this.request?.id;
  }
}

@Module({ imports: [CircuitBreakerModule.forRoot()], providers: [Session] })
class App {}

function firstRequests(module: ModuleRef) {
  return Promise.all(
    [1, 2, 3].map(async (id) => {
      const context = ContextIdFactory.create();
      module.registerRequestByContextId({ id }, context);
      return (await module.resolve(Session, context)).id();
    }),
  );
}

export async function overlappingRequests() {
  const app = await NestFactory.createApplicationContext(App, { logger: false });
  const ids = await firstRequests(app.select(App).get(ModuleRef, { strict: true }));
  const { successes } = app.get(CircuitBreakerRegistry).get('sessions').snapshot().totals;
  await app.close();
  return { ids, successes };
}
