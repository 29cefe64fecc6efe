import { BadGatewayException, Injectable } from '@nestjs/common';
import { currentSignal } from 'nestjs-circuit-breaker';
import { Config } from '../config.js';

@Injectable()
export class ProviderClient {
  constructor(private readonly config: Config) {}

  async request<Answer>(method: string, path: string): Promise<Answer> {
    // With the signal, a timeout closes the socket too.
    const response = await fetch(this.config.providerUrl + path, {
      method,
      signal: currentSignal(),
    });
    const answer = (await response.json()) as Answer;
    if (!response.ok) throw new BadGatewayException(`The provider answered ${response.status}`);
    return answer;
  }
}
