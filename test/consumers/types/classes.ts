// Ordinary classes, which must compile against the packed types, and mistakes, which must not.
import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Controller, Get, Injectable, Logger } from '@nestjs/common';
import type { Job } from 'bullmq';
import { CircuitBreaker } from 'nestjs-circuit-breaker';
import { postponeJob } from 'nestjs-circuit-breaker/bullmq';
import { type Observable, of } from 'rxjs';

@Injectable()
export class WithMembers {
  count = 0;
  label?: string;
  readonly logger = new Logger();
  protected region = 'eu';
  #secret = '';

  constructor(public readonly url: string) {}

  get ready(): boolean {
    return this.#secret !== '';
  }

  @CircuitBreaker() async bare() {}
  @CircuitBreaker('a') async named() {}
  @CircuitBreaker('a', { timeout: '1s' }) async withOptions() {}
  @CircuitBreaker({ name: 'a', retry: true }) async withObject() {}
  @CircuitBreaker('a', { fallback: () => 1 }) async withFunction() {
    return 2;
  }
  @CircuitBreaker('a', { fallback: 'spare' }) async withName() {
    return 2;
  }
  @CircuitBreaker('a') observed(): Observable<number> {
    return of(1);
  }
  @CircuitBreaker('a') async generic<T>(value: T): Promise<T> {
    return value;
  }
  @CircuitBreaker('a') protected async hidden() {}

  spare(): number {
    return 1;
  }
}

@Processor('mail')
export class Mailer extends WorkerHost {
  @CircuitBreaker('smtp')
  async process(job: Job): Promise<string> {
    return job.name;
  }
}

@Processor('webhooks')
export class Webhooks extends WorkerHost {
  @CircuitBreaker('webhooks', { key: (job) => job.data.tenant, fallback: postponeJob })
  async process(_job: Job): Promise<void> {}

  @CircuitBreaker('webhooks', { fallback: postponeJob })
  async typed(job: Job<{ url: string }, number, 'post'>, _token?: string): Promise<number> {
    return job.data.url.length;
  }

  // @ts-expect-error -- there is no job to postpone
  @CircuitBreaker('webhooks', { fallback: postponeJob }) async post(_url: string) {}
}

export abstract class Repository<Row> {
  abstract table: string;
  rows: Row[] = [];

  @CircuitBreaker('db')
  async all(): Promise<Row[]> {
    return this.rows;
  }
}

@CircuitBreaker('routes')
@Controller()
export class Routes {
  hits = 0;

  @Get()
  @CircuitBreaker('own')
  async get() {}
}

export class Mistakes {
  count = 0;

  // @ts-expect-error -- a misspelt fallback
  @CircuitBreaker('a', { fallback: 'spar' }) async misspelt() {}
  // @ts-expect-error -- the same, in one object
  @CircuitBreaker({ fallback: 'spar' }) async misspeltInObject() {}
  // @ts-expect-error -- a field is no fallback
  @CircuitBreaker('a', { fallback: 'count' }) async field() {}
  // @ts-expect-error -- nothing to wait for
  @CircuitBreaker('a') synchronous() {}

  spare() {}
}
