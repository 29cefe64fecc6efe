import { Controller, Delete, HttpCode, Put, UseGuards } from '@nestjs/common';
import { CircuitBreakerRegistry } from 'nestjs-circuit-breaker';
import { OperatorGuard } from './operator.guard.js';

/** Manual control from the app's own code. */
@Controller('maintenance')
@UseGuards(OperatorGuard)
export class MaintenanceController {
  constructor(private readonly registry: CircuitBreakerRegistry) {}

  @Put()
  @HttpCode(204)
  begin(): void {
    this.registry.get('payments').forceOpen('provider maintenance');
  }

  @Delete()
  @HttpCode(204)
  end(): void {
    this.registry.get('payments').reset('maintenance is over');
  }
}
