import { byId, fromTemplate, write } from './dom.js';
import { Rows } from './rows.js';

const rows = new Rows(
  byId('options'),
  ([name]) => name,
  () => fromTemplate('option'),
);

/** A nested option is named by its path, as in `retry.attempts` or `rateLimit.0.limit`. */
function flatten(options, prefix = '') {
  return Object.entries(options).flatMap(([name, value]) =>
    value instanceof Object ? flatten(value, `${prefix}${name}.`) : [[prefix + name, value]],
  );
}

export function showOptions(options) {
  rows.show(flatten(options), (row, [name, value]) => {
    write(row.name, name);
    write(row.value, String(value));
  });
}
