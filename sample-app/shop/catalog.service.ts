import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { ProviderClient } from './provider.client.js';

export interface Stock {
  available: number;
}

@Injectable()
export class CatalogService {
  constructor(private readonly provider: ProviderClient) {}

  @CircuitBreaker('recommendations', {
    retry: { attempts: 2, delay: '50ms' },
    fallback: 'bestsellers',
  })
  async recommendations(): Promise<string[]> {
    return this.provider.request('GET', '/recommendations');
  }

  bestsellers(): string[] {
    return ['our bestselling kettle'];
  }

  // The search engine can take only so much, and the circuit finds out how much.
  @CircuitBreaker('search', { adaptive: true })
  async search(): Promise<string[]> {
    return this.provider.request('GET', '/search');
  }

  // Each seller runs a warehouse of their own, so each gets a circuit of their own.
  @CircuitBreaker('stock', { key: (seller: string) => seller })
  async stock(seller: string): Promise<Stock> {
    return this.provider.request('GET', `/stock/${encodeURIComponent(seller)}`);
  }
}
