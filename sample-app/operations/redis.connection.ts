import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Redis } from 'ioredis';
import { Config } from '../config.js';

/** The shop's own client, where it has a Redis. */
@Injectable()
export class RedisConnection implements OnApplicationShutdown {
  readonly client?: Redis;

  constructor({ redisUrl }: Config) {
    // The store logs an outage once, where ioredis would log each try to reconnect.
    if (redisUrl) this.client = new Redis(redisUrl).on('error', () => {});
  }

  onApplicationShutdown(): void {
    this.client?.disconnect();
  }
}
