import { Injectable } from '@nestjs/common';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { ProviderClient } from './provider.client.js';

@Injectable()
export class AdviceService {
  constructor(private readonly provider: ProviderClient) {}

  // idleTimeout runs from each word to the next.
  @CircuitBreaker('advice', { idleTimeout: '500ms', fallback: 'apology' })
  async *advise(): AsyncGenerator<string> {
    const { body } = await this.provider.send('GET', '/advice');
    yield* body!.pipeThrough(new TextDecoderStream());
  }

  async *apology(): AsyncGenerator<string> {
    yield 'Our adviser is away.';
  }
}
