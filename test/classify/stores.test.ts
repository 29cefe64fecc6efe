import mongoose from 'mongoose';
import { onTestFinished, test } from 'vitest';
import { describeWith } from '../support/programs.js';
import { redisServer } from '../support/redis.js';
import { freePort } from '../support/upstream.js';
import { judge, throwing } from './judge.js';

test('Mongoose and MongoDB', async () => {
  const { expectThrown, expectConflict } = await judge();
  const fields = { age: { type: Number, min: 0 }, address: { city: String } };
  const options = { strict: 'throw', bufferTimeoutMS: 10, autoCreate: false, autoIndex: false };
  const User = mongoose.model('User', new mongoose.Schema(fields, options as any));
  onTestFinished(() => mongoose.disconnect());
  const { MongoServerError, MongoNetworkError, ObjectId } = mongoose.mongo;
  const answered = (code) => throwing(new MongoServerError({ code, message: 'no' }));
  const { DocumentNotFoundError, VersionError }: any = mongoose.Error;

  await expectThrown('success', {
    id: () => User.findById('abc'),
    invalid: () => User.create({ age: -1 }),
    unknown: () => User.create({ colour: 'red' } as any),
    filter: () => User.find('abc' as any),
    "the driver's id": () => new ObjectId('abc'),
    huge: () => mongoose.mongo.BSON.serialize({ a: 'a'.repeat(18e6), b: 'b' }),
    missing: throwing(new DocumentNotFoundError({}, 'User')),
    stale: throwing(new VersionError(new User(), 1, [])),
    'page 0': answered(5_107_200),
    sort: throwing(new mongoose.mongo.MongoInvalidArgumentError('Invalid sort direction')),
    BadValue: answered(2),
    'a negative skip': answered(51_024),
    'grown too large': answered(17_419),
    ImmutableField: answered(66),
    DocumentValidationFailure: answered(121),
  });
  const errorLabels = ['TransientTransactionError'];
  await expectConflict({
    WriteConflict: answered(112),
    NoSuchTransaction: throwing(new MongoServerError({ code: 251, message: 'no', errorLabels })),
  });
  const uri = `mongodb://127.0.0.1:${await freePort()}`;
  await expectThrown('failure', {
    'never connected': () => User.findOne(),
    down: () => mongoose.connect(uri, { serverSelectionTimeoutMS: 20 }),
    network: throwing(new MongoNetworkError('closed')),
    HostUnreachable: answered(6),
    MaxTimeMSExpired: answered(50),
    NotWritablePrimary: answered(10_107),
    "another library's": throwing(Object.assign(new Error('no'), { name: 'ValidationError' })),
  });
});

describeWith('redis-server', 'ioredis', () => {
  test('counts a reply by whose fault it is', async () => {
    const { expectThrown } = await judge();
    const { admin } = await redisServer();
    const send = (line) => () => admin.call(...(line.split(' ') as [string]));
    const all = (...lines) => Object.fromEntries(lines.map((line) => [line, send(line)]));
    await admin.mset({ text: 'a', most: '9223372036854775807' });
    await admin.hset('hash', 'field', 'a');
    await admin.rpush('list', 'a');
    await send('xgroup create stream group $ mkstream')();

    await expectThrown('success', {
      ...all('lpush text a', 'incr text', 'incr most', 'incrbyfloat text 1', 'get'),
      ...all('hincrby hash field 1', 'rename none other', 'lset list 9 a', 'set a b ex 0'),
      ...all('set a b c', 'zadd set a a', 'zcount set a b', 'scan a', 'geoadd places 999 0 a'),
      ...all('evalsha 0 0', 'xgroup create stream group $', 'xadd stream 0-0 a b'),
      ...all('xadd stream a a b', 'xreadgroup group none me streams stream >'),
      // The shape of node-redis's MultiErrorReply.
      replies: async () => {
        const reply = await send('incr text')().catch((error) => error);
        throw Object.assign(new Error('1 failed'), { replies: ['OK', reply], errorIndexes: [1] });
      },
      transaction: () => admin.multi([['get']]).exec(),
    });
    await expectThrown('failure', all('nonsense', 'eval error() 0'));
    await send('config set maxmemory 1')();
    await expectThrown('failure', { full: send('set a b') });
    await send('config set maxmemory 0 min-replicas-to-write 1')();
    await expectThrown('failure', { 'no replicas': send('set a b') });
    admin.disconnect();
    await expectThrown('failure', { closed: send('get a') });
  });
});
