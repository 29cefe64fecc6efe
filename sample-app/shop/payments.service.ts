import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { ProviderClient } from './provider.client.js';

export interface Receipt {
  status: string;
}

@Injectable()
export class PaymentsService {
  constructor(private readonly provider: ProviderClient) {}

  // No retry: a charge that timed out may have gone through.
  @CircuitBreaker('payments')
  async charge(): Promise<Receipt> {
    return this.provider.request('POST', '/payments');
  }
}
