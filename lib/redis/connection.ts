import type { Redis } from 'ioredis';
import { SCRIPT } from './fleet.generated.js';
import { keyOf, KEYS } from './format.js';
import type { StoreSettings } from './settings.js';

/** The longest wait for any answer from Redis. */
export const REDIS_TIMEOUT_MS = 1000;

/** A client may drop a command without ever settling it, so the wait for a late one has an end. */
const OVERDUE_MS = 3000;

/** How long the script keeps `meta` after a change. */
const RETENTION_MS = 600_000;

/** A Lua script. ioredis sends its text once on each connection, and after that its hash. */
export interface Script {
  /** It becomes a method of the user's client, so it must not clash with theirs. */
  readonly name: string;
  readonly lua: string;
}

const FLEET_SCRIPT: Script = { name: 'nestjsCircuitBreaker', lua: SCRIPT };

type ScriptCommands = Record<string, (...keysAndArguments: string[]) => Promise<unknown>>;

export interface StoredHistory {
  readonly stream: readonly (string | undefined)[];
  readonly fields: Readonly<Record<string, string>>;
  readonly askedAt: number;
}

export interface ConnectionListener {
  onMessage(message: string): void;
  /** Redis can be reached again, and messages may have been missed. */
  onReconnect(): void;
  onSubscribeError(error: unknown): void;
}

export const ignore = (): void => {};

/** Sends commands on the user's client, and subscribes on a copy of it, which the store owns. */
export class Connection {
  readonly channel: string;
  private commands: Redis;
  private subscriber?: Redis;
  /** Stands in for a lazy client, whose own `connect()` would throw after a command of ours. */
  private spare?: Redis;
  /** A command that Redis has not answered in time. Others fail at once rather than pile up. */
  private overdue?: { readonly answer: Promise<unknown>; readonly until: number };
  private readonly keys: string[];

  constructor(
    private readonly settings: StoreSettings,
    session: string,
    private readonly listener: ConnectionListener,
  ) {
    const { client, prefix } = settings;
    // Channels take no account of a client's prefix or database, so the name has both.
    const { keyPrefix = '', db = 0 } = client.options;
    this.channel = `${keyPrefix}${keyOf(prefix, 'meta')}:${db}`;
    this.keys = [...KEYS, `last:${session}` as const].map((key) => keyOf(prefix, key));
    this.commands = client;
  }

  /** Resolves once it has subscribed, or has been refused. */
  open(): Promise<void> {
    const { client } = this.settings;
    client.on('ready', this.reconnected);
    if (client.status === 'wait') {
      this.spare = client.duplicate().on('error', ignore).on('ready', this.reconnected);
    }
    const subscriber = (this.subscriber = client.duplicate());
    // We subscribe again ourselves, since ioredis 5 leaves a failure of its own try unhandled.
    subscriber.options.autoResubscribe = false;
    subscriber.on('error', ignore);
    subscriber.on('message', (_, message) => this.listener.onMessage(message));
    this.keepConnected();
    return new Promise((resolve) => {
      subscriber.on('ready', () => {
        subscriber
          .subscribe(this.channel)
          .then(
            () => this.listener.onReconnect(),
            (error: unknown) =>
              subscriber.status === 'ready' && this.listener.onSubscribeError(error),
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

  /** Runs the fleet's script. */
  run(request: object): Promise<unknown> {
    return this.runScript(FLEET_SCRIPT, this.keys, [JSON.stringify(request)]);
  }

  /** Rejects at once while Redis is away, and otherwise within `REDIS_TIMEOUT_MS`. */
  runScript({ name, lua }: Script, keys: string[], args: string[]): Promise<unknown> {
    // ioredis takes the number of keys as part of a command's definition.
    const command = `${name}${keys.length}`;
    return this.send((client) => {
      if (!(command in client)) client.defineCommand(command, { lua, numberOfKeys: keys.length });
      return (client as unknown as ScriptCommands)[command]!(...keys, ...args);
    });
  }

  async readHistory(): Promise<StoredHistory> {
    const askedAt = performance.now();
    const { prefix } = this.settings;
    const [items, fields] = await this.send((client) =>
      Promise.all([
        client.xrevrange(keyOf(prefix, 'history'), '+', '-'),
        client.hgetall(keyOf(prefix, 'incidents')),
      ]),
    );
    return { stream: items.map(([, [, text]]) => text), fields, askedAt };
  }

  /**
   * The script catches a refused write, so that it can still read. A plain write lets the client
   * see the refusal too, which is what makes `reconnectOnError` leave a demoted master.
   */
  tryPlainWrite(): void {
    const key = keyOf(this.settings.prefix, 'meta');
    this.send((client) => client.pexpire(key, RETENTION_MS)).catch(ignore);
  }

  /** For the last requests at shutdown, when the user's client may be closed already. */
  async sendOnSubscriber(): Promise<void> {
    const { subscriber } = this;
    if (subscriber?.status !== 'ready') return;
    await subscriber.unsubscribe();
    this.commands = subscriber;
    this.overdue = undefined;
  }

  close(): void {
    this.settings.client.off('ready', this.reconnected);
    this.subscriber?.disconnect();
    this.spare?.disconnect();
  }

  private readonly reconnected = (): void => {
    this.overdue = undefined;
    this.listener.onReconnect();
  };

  private async send<T>(command: (client: Redis) => Promise<T>): Promise<T> {
    const client = this.commands.status === 'ready' ? this.commands : (this.spare ?? this.commands);
    if (client.status !== 'ready') throw new Error(`the client is ${client.status}`);
    if (performance.now() < (this.overdue?.until ?? 0))
      throw new Error(`no answer in ${REDIS_TIMEOUT_MS} ms`);
    const answer = command(client);
    let settled = false;
    void answer.then(ignore, ignore).then(() => {
      settled = true;
      if (this.overdue?.answer === answer) this.reconnected();
    });
    return withTimeout(REDIS_TIMEOUT_MS, answer).finally(() => {
      if (!settled) this.overdue = { answer, until: performance.now() + OVERDUE_MS };
    });
  }
}

export function withTimeout<T>(ms: number, answer: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // After our event loop has stalled, timers run before an answer that has arrived is read.
    const timer = setTimeout(() => setImmediate(reject, new Error(`no answer in ${ms} ms`)), ms);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
