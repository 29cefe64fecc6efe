import { Controller, Get } from '@nestjs/common';
import { CircuitBreakerHealthIndicator } from 'nestjs-circuit-breaker';

@Controller()
class Health {
  constructor(private readonly circuits: CircuitBreakerHealthIndicator) {}

  @Get('health')
  check() {
    return { details: this.circuits.isHealthy('circuits') };
  }
}

export const health = { controllers: [Health] };
export const expectedHealth = ['200 down payments', '200 up payments', '200 up'];
