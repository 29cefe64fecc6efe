import { BadGatewayException, Injectable } from '@nestjs/common';
import { currentSignal } from 'nestjs-circuit-breaker';
import { Config } from '../config.js';

@Injectable()
export class ProviderClient {
  constructor(private readonly config: Config) {}

  async request<Answer>(method: string, path: string): Promise<Answer> {
    const response = await this.send(method, path);
    return (await response.json()) as Answer;
  }

  async send(method: string, path: string): Promise<Response> {
    // With the signal, a timeout closes the socket too.
    const response = await fetch(this.config.providerUrl + path, {
      method,
      signal: currentSignal(),
    });
    if (response.ok) return response;
    await response.body?.cancel();
    throw new BadGatewayException(`The provider answered ${response.status}`);
  }
}
