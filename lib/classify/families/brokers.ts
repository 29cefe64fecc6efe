import { type Fields, type Verdict, verdictOfStatus } from '../verdict.js';

const AMQP_REFUSALS = new Set<unknown>([
  311, // CONTENT_TOO_LARGE
  312, // NO_ROUTE
  403, // ACCESS_REFUSED
  404, // NOT_FOUND
  405, // RESOURCE_LOCKED
  406, // PRECONDITION_FAILED
]);

/** amqplib, when the broker closes a channel over one operation. */
export function amqp({ code, classId }: Fields): Verdict | undefined {
  if (typeof classId !== 'number') return undefined;
  return AMQP_REFUSALS.has(code) ? 'success' : 'failure';
}

/** Without `UNKNOWN_TOPIC_OR_PARTITION`, which a broker also sends while partitions move. */
const KAFKA_REFUSALS = new Set<unknown>([
  'CLUSTER_AUTHORIZATION_FAILED',
  'DUPLICATE_SEQUENCE_NUMBER',
  'GROUP_AUTHORIZATION_FAILED',
  'GROUP_ID_NOT_FOUND',
  'INVALID_COMMIT_OFFSET_SIZE',
  'INVALID_CONFIG',
  'INVALID_GROUP_ID',
  'INVALID_PARTITIONS',
  'INVALID_RECORD',
  'INVALID_REPLICA_ASSIGNMENT',
  'INVALID_REQUIRED_ACKS',
  'INVALID_TIMESTAMP',
  'INVALID_TOPIC_EXCEPTION',
  'MESSAGE_TOO_LARGE',
  'NON_EMPTY_GROUP',
  'OFFSET_METADATA_TOO_LARGE',
  'OFFSET_OUT_OF_RANGE',
  'POLICY_VIOLATION',
  'RECORD_LIST_TOO_LARGE',
  'TOPIC_ALREADY_EXISTS',
  'TOPIC_AUTHORIZATION_FAILED',
  'TRANSACTIONAL_ID_AUTHORIZATION_FAILED',
]);

/** kafkajs. */
export function kafka({ name, type, message, cause }: Fields): Verdict | undefined {
  if (typeof name !== 'string' || !name.startsWith('KafkaJS')) return undefined;
  if (type) return KAFKA_REFUSALS.has(type) ? 'success' : 'failure';
  // Its own check of the arguments.
  const invalid = name === 'KafkaJSNonRetriableError' && String(message).startsWith('Invalid ');
  return invalid && !cause ? 'ignored' : undefined;
}

/** Version 2 of the client has these as codes, and version 3 as names. */
const NATS_VERDICTS = new Map<unknown, Verdict>([
  ['BAD_HEADER', 'ignored'],
  ['BAD_PAYLOAD', 'ignored'],
  ['BAD_SUBJECT', 'ignored'],
  ['MAX_PAYLOAD_EXCEEDED', 'ignored'],
  ['PERMISSIONS_VIOLATION', 'success'],
  ['InvalidArgumentError', 'ignored'],
  ['InvalidNameError', 'ignored'],
  ['InvalidSubjectError', 'ignored'],
  ['PermissionViolationError', 'success'],
]);
/** JetStream sends these with a 409. */
const NATS_OUTAGES = /^(leadership change|server shutdown)/i;

/** NATS and JetStream, whose codes are HTTP statuses. */
export function nats({ name, code, message }: Fields): Verdict | undefined {
  if (name !== 'NatsError' && name !== 'JetStreamStatusError') return NATS_VERDICTS.get(name);
  if (NATS_OUTAGES.test(String(message))) return 'failure';
  return NATS_VERDICTS.get(code) ?? verdictOfStatus(Number(code)) ?? 'failure';
}
