import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { ProviderClient } from './provider.client.js';

export interface Receipt {
  status: string;
}

@Injectable()
export class PaymentsService {
  constructor(private readonly provider: ProviderClient) {}

  // With no timeout and no retry, a charge is sent once, and its caller learns how it ended.
  @CircuitBreaker('payments')
  async charge(): Promise<Receipt> {
    return this.provider.request('POST', '/payments');
  }
}
