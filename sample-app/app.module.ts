import { type DynamicModule, Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerModule } from 'nestjs-circuit-breaker';
import { CircuitBreakerAdminModule } from 'nestjs-circuit-breaker/admin';
import { CircuitBreakerPrometheusModule } from 'nestjs-circuit-breaker/prometheus';
import { RedisCircuitStore } from 'nestjs-circuit-breaker/redis';
import { Config } from './config.js';
import { MaintenanceController } from './operations/maintenance.controller.js';
import { MonitoringController } from './operations/monitoring.controller.js';
import { OperatorGuard, operatorOf } from './operations/operator.guard.js';
import { RedisConnection } from './operations/redis.connection.js';
import { AdviceService } from './shop/advice.service.js';
import { CatalogService } from './shop/catalog.service.js';
import { ImportController } from './shop/import.controller.js';
import { ImportService } from './shop/import.service.js';
import { PaymentsService } from './shop/payments.service.js';
import { ProviderClient } from './shop/provider.client.js';
import { ShippingService } from './shop/shipping.service.js';
import { ShopController } from './shop/shop.controller.js';

@Module({
  imports: [
    TerminusModule.forRoot({ logger: false }),
    CircuitBreakerModule.forRootAsync({
      inject: [RedisConnection],
      useFactory: ({ client }: RedisConnection) => ({
        // For the dashboard's "Inject fault". A real shop would allow it only outside production.
        allowFaults: true,
        circuits: {
          payments: { critical: true },
          // The carrier allows ten quotes a second, and a customer can wait a moment for one.
          shipping: { rateLimit: { limit: 10, per: '1s' }, maxWait: '500ms' },
          // Naming a rule of your own chooses the classic rules.
          stock: { failureThreshold: 3, openDuration: '3s', timeout: '1s' },
        },
        store: client && new RedisCircuitStore({ client, prefix: 'shop' }),
      }),
    }),
    CircuitBreakerPrometheusModule.register(),
    CircuitBreakerAdminModule.register({
      path: 'admin',
      guards: [OperatorGuard],
      actor: operatorOf,
    }),
  ],
  controllers: [ShopController, ImportController, MonitoringController, MaintenanceController],
  providers: [
    ProviderClient,
    PaymentsService,
    CatalogService,
    ImportService,
    ShippingService,
    AdviceService,
  ],
})
export class AppModule {
  static with(config: Config): DynamicModule {
    return {
      module: AppModule,
      global: true,
      providers: [{ provide: Config, useValue: config }, RedisConnection],
      exports: [Config, RedisConnection],
    };
  }
}
