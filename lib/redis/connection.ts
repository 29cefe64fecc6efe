import type { Redis } from 'ioredis';
import { SCRIPT } from './fleet.generated.js';
import { FORMAT_VERSION, keyOf, KEYS } from './format.js';
import type { StoreSettings } from './settings.js';

/** The longest wait for any answer from Redis. */
export const PATIENCE = 1000;

const COMMAND = `nestjsCircuitBreakerV${FORMAT_VERSION}` as const;

type Client = Redis & Record<typeof COMMAND, (...keysAndRequest: string[]) => Promise<unknown>>;

export interface ConnectionListener {
  heard(message: string): void;
  /** Redis can be reached again, and news may have been missed. */
  revived(): void;
  deaf(error: unknown): void;
}

export const ignore = (): void => {};

export function within<T>(ms: number, answer: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // After a stall of our own, timers run before an answer that has long arrived is read.
    const timer = setTimeout(() => setImmediate(reject, new Error(`no answer in ${ms} ms`)), ms);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** The user's client for commands, and one copy of it, which is ours, for news. */
export class Connection {
  readonly channel: string;
  private commands: Client;
  private subscriber?: Redis;
  /** A command that Redis has not answered in time. None piles up behind it. */
  private overdue?: Promise<unknown>;
  private readonly keys: string[];

  constructor(
    private readonly settings: StoreSettings,
    private readonly listener: ConnectionListener,
  ) {
    const { client, prefix } = settings;
    // Channels know neither of a client's prefix nor of its database.
    const { keyPrefix = '', db = 0 } = client.options;
    this.channel = `${keyPrefix}${keyOf(prefix, 'meta')}:${db}`;
    this.keys = KEYS.map((key) => keyOf(prefix, key));
    this.commands = withScript(client);
  }

  /** Resolves once it hears news. */
  open(): Promise<void> {
    const { client } = this.settings;
    client.on('ready', this.revive);
    const subscriber = (this.subscriber = client.duplicate());
    // It is done below. ioredis 5 would leave a failure of its own try unhandled.
    subscriber.options.autoResubscribe = false;
    subscriber.on('error', ignore);
    subscriber.on('message', (_, message) => this.listener.heard(message));
    this.keepListening();
    return new Promise((resolve) => {
      subscriber.on('ready', () => {
        subscriber
          .subscribe(this.channel)
          .then(
            () => this.listener.revived(),
            (error: unknown) => subscriber.status === 'ready' && this.listener.deaf(error),
          )
          .then(() => resolve(), ignore);
      });
    });
  }

  /** The copy has the user's options, by which it may connect lazily or give up. */
  keepListening(): void {
    const { subscriber } = this;
    const idle = subscriber?.status === 'wait' || subscriber?.status === 'end';
    if (idle) subscriber.connect().catch(ignore);
  }

  run(request: object): Promise<unknown> {
    return this.send((client) => client[COMMAND](...this.keys, JSON.stringify(request)));
  }

  async readHistory(): Promise<(string | undefined)[]> {
    const key = keyOf(this.settings.prefix, 'history');
    const items = await this.send((client) => client.xrevrange(key, '+', '-'));
    return items.map(([, fields]) => fields[1]);
  }

  /** For the last words at shutdown, when the user's client may be closed already. */
  async useOwn(): Promise<void> {
    const { subscriber } = this;
    if (subscriber?.status !== 'ready') return;
    await subscriber.unsubscribe();
    this.commands = withScript(subscriber);
    this.overdue = undefined;
  }

  close(): void {
    this.settings.client.off('ready', this.revive);
    this.subscriber?.disconnect();
  }

  private readonly revive = (): void => {
    this.overdue = undefined;
    this.listener.revived();
  };

  private async send<T>(command: (client: Client) => Promise<T>): Promise<T> {
    const { status } = this.commands;
    if (status !== 'ready' && status !== 'wait') throw new Error(`the client is ${status}`);
    if (this.overdue) throw new Error(`no answer in ${PATIENCE} ms`);
    const answer = command(this.commands);
    let settled = false;
    void answer.then(ignore, ignore).then(() => {
      settled = true;
      if (this.overdue === answer) this.revive();
    });
    return within(PATIENCE, answer).finally(() => {
      if (!settled) this.overdue = answer;
    });
  }
}

function withScript(client: Redis): Client {
  client.defineCommand(COMMAND, { lua: SCRIPT, numberOfKeys: KEYS.length });
  return client as Client;
}
