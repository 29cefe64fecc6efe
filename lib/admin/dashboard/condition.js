import { offerActions } from './actions.js';
import { elsewhere } from './api.js';
import { confirmOnClick } from './dialog.js';
import { write } from './dom.js';
import { showLoad } from './load.js';
import { age, counted, dotted, joined, keyName, moment, number } from './words.js';

const SAME_MOMENT_MS = 2000;

/** The card tells of a real outage before a drill, so this means that it has none. */
const onlyDrill = ({ faults, oldestOpenKey }) => faults && oldestOpenKey?.openCause?.drill;

/** The first that holds names a circuit. Open and half-open rank alike, so probes move no card. */
const CONDITIONS = [
  [(one) => one.override === 'open', 'Forced open', 'open', 0],
  [(one) => one.state === 'open' && !one.awaitingCall, 'Open', 'open', 0],
  [(one) => one.state === 'half-open' && !one.awaitingCall, 'Half-open', 'half-open', 0],
  [onlyDrill, 'Fault injected', 'warning', 2],
  [
    ({ keys, forcedKeys = 0 }) => keys?.open > forcedKeys && keys.open === keys.total,
    'All keys open',
    'open',
    1,
  ],
  [(one) => one.failing, 'Failing', 'warning', 1],
  [(one) => one.keys?.open, 'Keys open', 'warning', 2],
  [(one) => one.fault || one.faults, 'Fault injected', 'warning', 2],
  [(one) => one.limit && !one.paced, 'Limited', 'warning', 2],
  [(one) => one.keys?.limited && !one.paced, 'Keys limited', 'warning', 2],
  [(one) => one.key === undefined && elsewhere.has(one.name), 'Open elsewhere', 'warning', 2],
  [(one) => one.refusedShare, 'Refusing calls', 'warning', 2],
  [(one) => one.paced, 'Paced', 'held', 3],
  [(one) => one.override, 'Forced closed', 'held', 3],
  [(one) => one.forcedKeys, 'Keys forced', 'held', 3],
  [(one) => one.awaitingCall, 'Awaiting calls', 'held', 3],
  [() => true, 'Closed', 'closed', 4],
].map(([holds, label, tone, rank]) => ({ holds, label, tone, rank }));

export const conditionOf = (circuit) => CONDITIONS.find(({ holds }) => holds(circuit));

export function showBadge({ root, badge }, circuit) {
  const { label, tone } = conditionOf(circuit);
  root.dataset.tone = tone;
  write(badge, label);
}

const lasted = (what, start) => `${what} for ${age(start)}, since ${moment(start)}`;

const openSince = ({ openCause, openedAt }) => openCause?.since ?? openedAt;

/** Another cause, or another instance, may have had it open before. */
function firstOpening({ openCause, openedAt }) {
  const earlier = Date.parse(openCause?.since) - Date.parse(openedAt) > SAME_MOMENT_MS;
  return earlier && `It first opened at ${moment(openedAt)}`;
}

function since(circuit) {
  const { since: stateSince, awaitingCall, limit, limitCause, paced } = circuit;
  const openedAt = openSince(circuit);
  if (awaitingCall) return `Opened at ${moment(openedAt)}, and no call has failed since`;
  if (openedAt) return lasted('Open', openedAt);
  if (limitCause)
    return lasted(paced ? 'Paced' : limit ? 'Limited' : 'Keys limited', limitCause.since);
  return limit ? 'Limited' : `Closed since ${moment(stateSince)}`;
}

function reasonText({ reason, openCause, limitCause, key }) {
  if (openCause)
    return joined(', ', openCause.reason, openCause.drill && 'under an injected fault');
  if (reason || !limitCause) return reason;
  const ofAnotherKey = limitCause.key !== key && `${keyName(limitCause.key)}:`;
  return joined(' ', ofAnotherKey, limitCause.reason);
}

function nextStep({ state, override, retryAfterMs, awaitingCall, limit, keys }) {
  if (override) return `Stays ${override} until it is reset`;
  if (awaitingCall) return 'It closes once enough calls have come';
  if (state === 'closed')
    return (limit || keys?.limited) && 'The limit rises and lifts by itself as calls succeed';
  if (state === 'open') return `Next probe in ${Math.ceil(retryAfterMs / 1000)} s`;
  return state === 'half-open' && 'The next calls are probes';
}

export const failureText = ({ name, message, at }) => `${name}: ${message} (${age(at)} ago)`;

/** A failure from before the outage is shown only if failures opened it, and not a hang or a person. */
function causingFailure(circuit) {
  const { lastFailure, openCause, override, failing } = circuit;
  const during = !override && Date.parse(lastFailure?.at) > Date.parse(openSince(circuit));
  return lastFailure && (openCause?.failed || during || failing) && failureText(lastFailure);
}

function limitText({ limit, keys }) {
  if (!limit) return keys?.limited && `${counted(keys.limited, 'key')} limited`;
  const atOnce = limit.concurrency && `${counted(Math.ceil(limit.concurrency), 'call')} at once`;
  const paced = limit.rate && `${counted(limit.rate, 'call')} a second`;
  return `Limited to ${joined(' and ', atOnce, paced)}`;
}

export const keyCountText = ({ keys }) =>
  joined(
    ', ',
    `${number(keys.open)} of ${number(keys.total)} keys open`,
    keys.awaitingCall && `${number(keys.awaitingCall)} awaiting calls`,
  );

export function faultText({ fault }) {
  if (!fault) return undefined;
  const fails = fault.failureRate && `${number(fault.failureRate)}% of attempts fail`;
  const lags = fault.delayMs && `each lags by ${number(fault.delayMs)} ms`;
  return `Injected until ${moment(fault.until)}: ${joined(', ', fails, lags) || 'it changes nothing'}`;
}

function faultsText(circuit) {
  const { fault, faults = 0, keyFaults = [] } = circuit;
  const more = faults - Boolean(fault) - keyFaults.length;
  return dotted(
    faultText(circuit),
    ...keyFaults.map((one) => `Key ${keyName(one.key)}: ${faultText(one)}`),
    more && `${counted(more, 'more key')} with a fault`,
  );
}

/** What a circuit's card and its own view both show of it. */
export function showStatus(parts, circuit) {
  const { critical, enforce, failing, override, oldestOpenKey: first } = circuit;
  write(parts.name, circuit.name);
  showBadge(parts, circuit);
  offerActions(parts.buttons, circuit);
  confirmOnClick(parts.buttons, circuit);
  write(parts.tags, dotted(critical && 'Critical', !enforce && 'Dry run'));
  write(parts.since, first ? lasted('Keys open', openSince(first)) : since(circuit));
  write(parts.reason, first ? `${keyName(first.key)}: ${reasonText(first)}` : reasonText(circuit));
  write(parts.failure, causingFailure(first ?? circuit));
  write(parts.firstOpening, firstOpening(first ?? circuit));
  write(parts.nextStep, nextStep(first ?? circuit));
  const forced = override ? 'It is forced closed' : 'A key is forced closed';
  write(parts.warning, failing && `${forced}, and most of its calls fail`);
  write(parts.elsewhere, elsewhere.get(circuit.name));
  write(parts.limit, limitText(circuit));
  showLoad(parts, circuit);
  write(parts.fault, faultsText(circuit));
  const { refusedShare } = circuit;
  write(parts.refusing, refusedShare && `${refusedShare}% of its latest calls were refused`);
}

/** The same in brief, for a key's row. */
export function showKeyStatus(row, key) {
  write(row.why, dotted(reasonText(key), limitText(key), faultText(key), causingFailure(key)));
  write(row.when, dotted(since(key), nextStep(key)));
}
