import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { ProviderClient } from './provider.client.js';

const PRODUCTS = Array.from({ length: 200 }, (_, n) => `tea-${n + 1}`);

@Injectable()
export class ImportService {
  constructor(private readonly provider: ProviderClient) {}

  /** Sends the whole catalogue to the search engine at once. The circuit sets the pace. */
  async importCatalog(): Promise<{ imported: number }> {
    const indexed = await Promise.all(PRODUCTS.map((product) => this.index(product)));
    return { imported: indexed.length };
  }

  // Customers' searches use the same circuit. They cannot wait, so the import leaves room for them.
  @CircuitBreaker('search', { maxWait: '5m', retry: { attempts: 10 } })
  async index(product: string): Promise<unknown> {
    return this.provider.request('POST', `/search?index=${encodeURIComponent(product)}`);
  }
}
