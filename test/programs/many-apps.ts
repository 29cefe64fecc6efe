// Creates and closes 200 apps, each left with an open circuit, and then has to end by itself.
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { CircuitBreaker, CircuitBreakerModule } from 'nestjs-circuit-breaker';

@Injectable()
class Payments {
  @CircuitBreaker('payments', { timeout: '1h', failureThreshold: 1, openDuration: '1h' })
  async charge(fails: boolean) {
    if (fails) throw new Error('down');
  }
}

@Module({ imports: [CircuitBreakerModule.forRoot()], providers: [Payments] })
class AppModule {}

let refused = 0;
for (let i = 0; i < 200; i++) {
  const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
  const payments = app.get(Payments);
  await payments.charge(false);
  await payments.charge(true).catch(() => {});
  await payments.charge(false).catch(() => refused++);
  await app.close();
}
console.log(refused);
