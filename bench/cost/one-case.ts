import { TIMED, WEIGHED } from './cases.js';
import { bytesPerCall, nanosecondsPerCall } from './measure.js';

const name = process.argv[2]!;
const timed = TIMED[name];
console.log(
  timed ? await nanosecondsPerCall(await timed()) : await bytesPerCall(await WEIGHED[name]!()),
);
process.exit();
