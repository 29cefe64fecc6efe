import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { ProviderClient } from './provider.client.js';

export interface Stock {
  available: number;
}

@Injectable()
export class CatalogService {
  constructor(private readonly provider: ProviderClient) {}

  // The page can do without them, so it does not wait long.
  @CircuitBreaker('recommendations', {
    timeout: '1s',
    retry: { attempts: 2, delay: '50ms' },
    fallback: 'bestsellers',
  })
  async recommendations(): Promise<string[]> {
    return this.provider.request('GET', '/recommendations');
  }

  bestsellers(): string[] {
    return ['our bestselling kettle'];
  }

  // Nobody waits for a slow search. The circuit finds out how many the engine can answer in time.
  @CircuitBreaker('search', { timeout: '1s' })
  async search(): Promise<string[]> {
    return this.provider.request('GET', '/search');
  }

  // Each seller runs a warehouse of their own, so each gets a circuit of their own.
  @CircuitBreaker('stock', { key: (seller: string) => seller })
  async stock(seller: string): Promise<Stock> {
    return this.provider.request('GET', `/stock/${encodeURIComponent(seller)}`);
  }
}
