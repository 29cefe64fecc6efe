import type { Redis } from 'ioredis';
import { SCRIPT } from './fleet.generated.js';
import { keyOf, KEYS } from './format.js';
import type { StoreSettings } from './settings.js';

/** The longest wait for any answer from Redis. */
export const PATIENCE = 1000;

/** A client may drop a command without ever settling it, so the wait for one has an end. */
const OVERDUE_FOR = 3000;

const COMMAND = 'nestjsCircuitBreaker';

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

/** The user's client for commands, and a copy of it, which is ours, for news. */
export class Connection {
  readonly channel: string;
  private commands: Client;
  private subscriber?: Redis;
  /** Stands in for a lazy client, whose own `connect()` would throw after a command of ours. */
  private spare?: Client;
  /** A command that Redis has not answered in time. Few pile up behind it. */
  private overdue?: { readonly answer: Promise<unknown>; readonly until: number };
  private readonly keys: string[];

  constructor(
    private readonly settings: StoreSettings,
    session: string,
    private readonly listener: ConnectionListener,
  ) {
    const { client, prefix } = settings;
    // Channels know neither of a client's prefix nor of its database.
    const { keyPrefix = '', db = 0 } = client.options;
    this.channel = `${keyPrefix}${keyOf(prefix, 'meta')}:${db}`;
    this.keys = [...KEYS, `last:${session}` as const].map((key) => keyOf(prefix, key));
    this.commands = withScript(client);
  }

  /** Resolves once it hears news. */
  open(): Promise<void> {
    const { client } = this.settings;
    client.on('ready', this.revive);
    if (client.status === 'wait') {
      this.spare = withScript(client.duplicate().on('error', ignore).on('ready', this.revive));
    }
    const subscriber = (this.subscriber = client.duplicate());
    // It is done below. ioredis 5 would leave a failure of its own try unhandled.
    subscriber.options.autoResubscribe = false;
    subscriber.on('error', ignore);
    subscriber.on('message', (_, message) => this.listener.heard(message));
    this.keepConnected();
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

  /** The copies have the user's options, by which they may connect lazily or give up. */
  keepConnected(): void {
    for (const copy of [this.subscriber, this.spare]) {
      if (copy?.status === 'wait' || copy?.status === 'end') copy.connect().catch(ignore);
    }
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
    this.spare?.disconnect();
  }

  private readonly revive = (): void => {
    this.overdue = undefined;
    this.listener.revived();
  };

  private async send<T>(command: (client: Client) => Promise<T>): Promise<T> {
    const client = this.commands.status === 'ready' ? this.commands : (this.spare ?? this.commands);
    if (client.status !== 'ready') throw new Error(`the client is ${client.status}`);
    if (performance.now() < (this.overdue?.until ?? 0))
      throw new Error(`no answer in ${PATIENCE} ms`);
    const answer = command(client);
    let settled = false;
    void answer.then(ignore, ignore).then(() => {
      settled = true;
      if (this.overdue?.answer === answer) this.revive();
    });
    return within(PATIENCE, answer).finally(() => {
      if (!settled) this.overdue = { answer, until: performance.now() + OVERDUE_FOR };
    });
  }
}

function withScript(client: Redis): Client {
  client.defineCommand(COMMAND, { lua: SCRIPT, numberOfKeys: KEYS.length + 1 });
  return client as Client;
}
