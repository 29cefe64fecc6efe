// The store's real script on a real Redis, behind a network and a clock that run in virtual time.
import { EventEmitter } from 'node:events';

const withVirtualTime = (script) => `
local real, published = redis, {}
local function through(run)
  return function(command, ...)
    if command == 'TIME' then return { ARGV[#ARGV - 1], ARGV[#ARGV] } end
    if command == 'PUBLISH' then return table.insert(published, (select(2, ...))) end
    if command ~= 'PEXPIREAT' then return run(command, ...) end
  end
end
local redis = { call = through(real.call), pcall = through(real.pcall) }
local reply = (function() ${script} end)()
return { reply, unpack(published) }`;

export interface Wire {
  /** One way, in milliseconds. */
  delay: number;
  /** Says whether to lose a message from Redis. */
  loses(): boolean;
  cut?: boolean;
}

export function virtualRedis(admin) {
  const subscribers = new Set<Client>();
  const running = new Set<Promise<unknown>>();
  const server = { clockOffset: 0, stalledUntil: 0 };

  async function run(script: string, keysAndArguments: string[]): Promise<string> {
    const now = Date.now() + server.clockOffset;
    const time = [Math.floor(now / 1000), (now % 1000) * 1000];
    const listening = [...subscribers].filter(({ wire }) => !wire.cut);
    const [reply, ...news] = await admin[script](...keysAndArguments, ...time);
    for (const message of news) {
      for (const one of listening) one.receive(() => one.emit('message', '', message));
    }
    return reply;
  }

  /** What the store uses of ioredis. */
  class Client extends EventEmitter {
    status = 'ready';
    options = {};

    constructor(readonly wire: Wire) {
      super();
    }

    defineCommand(name, { lua, numberOfKeys }) {
      const script = `virtual ${name}`;
      if (!admin[script]) admin.defineCommand(script, { lua: withVirtualTime(lua), numberOfKeys });
      this[name] = (...args) =>
        new Promise((resolve, reject) => {
          const arrive = () => {
            const stall = server.stalledUntil - Date.now();
            if (stall > 0) return void setTimeout(arrive, stall);
            const done = run(script, args).then((reply) => this.receive(() => resolve(reply)));
            running.add(done.catch(reject));
          };
          if (!this.wire.cut) setTimeout(arrive, this.wire.delay);
        });
    }

    receive(deliver: () => unknown) {
      if (!this.wire.cut && !this.wire.loses()) setTimeout(deliver, this.wire.delay);
    }

    duplicate() {
      const copy = new Client(this.wire);
      setTimeout(() => copy.emit('ready'), 0);
      return copy;
    }

    xrevrange = (...args) => admin.xrevrange(...args);
    hgetall = (key) => admin.hgetall(key);
    subscribe = async () => void subscribers.add(this);
    unsubscribe = async () => void subscribers.delete(this);
    disconnect = this.unsubscribe;
  }

  /** Virtual time must stand still until Redis has answered. */
  async function idle() {
    await Promise.all(running);
    running.clear();
  }
  return {
    connect: (wire: Wire) => new Client(wire),
    idle,
    stall: (ms: number) => (server.stalledUntil = Date.now() + ms),
    stepClock: (ms: number) => (server.clockOffset += ms),
  };
}
