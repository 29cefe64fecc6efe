import { Controller, Get } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';
import { majorVersionOf } from './versions.js';

@Controller()
class Health {
  constructor(
    private readonly health: HealthCheckService,
    private readonly circuits: CircuitBreakerHealthIndicator,
  ) {}

  @Get('health')
  check() {
    return this.health.check([() => this.circuits.isHealthy('circuits')]);
  }
}

const halfOpen = majorVersionOf('@nestjs/terminus') < 12 ? 'up' : 'degraded';

export const health = { imports: [TerminusModule], controllers: [Health] };
export const expectedHealth = ['503 down payments', `200 ${halfOpen} payments`, '200 up'];
