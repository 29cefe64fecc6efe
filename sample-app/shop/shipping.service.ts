import { BadGatewayException, Injectable } from '@nestjs/common';
import { CircuitBreakerRegistry, protectFetch } from 'nestjs-circuit-breaker';
import { Config } from '../config.js';

export interface Quote {
  days: number;
}

@Injectable()
export class ShippingService {
  private readonly fetch: typeof fetch;

  constructor(
    private readonly config: Config,
    registry: CircuitBreakerRegistry,
  ) {
    // No decorator: whatever this fetch sends is protected, with a key for each host.
    this.fetch = protectFetch(registry.getOrCreate('shipping'), {
      timeout: '1s',
      retry: { attempts: 2, delay: '50ms' },
      hedge: { delay: '300ms' },
    });
  }

  async quote(): Promise<Quote> {
    const response = await this.fetch(`${this.config.providerUrl}/shipping`);
    const quote = (await response.json()) as Quote;
    if (!response.ok) throw new BadGatewayException(`The carrier answered ${response.status}`);
    return quote;
  }
}
