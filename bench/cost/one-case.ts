import { inFlightOf, TIMED, WEIGHED } from './cases.js';
import { bytesPerCall, nanosecondsPerCall } from './measure.js';

const name = process.argv[2]!;
const calls = name.endsWith('item') ? 1_000_000 : 20_000;
const timed = TIMED[name];
console.log(
  timed
    ? await nanosecondsPerCall(await timed(), 600, inFlightOf(name))
    : await bytesPerCall(await WEIGHED[name]!(), calls),
);
process.exit();
