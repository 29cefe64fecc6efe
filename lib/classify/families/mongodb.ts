import type { Fields, Verdict } from '../verdict.js';

const DUPLICATE_KEY = 11_000;

/** A document that overflows the serializer's buffer gets Node's own error, with this number in it. */
const BSON_BUFFER_SIZE = '<= 17825792';

const SERVER_ERRORS = new Set<unknown>(['MongoServerError', 'MongoBulkWriteError']);
const SERVER_CODES = new Set<unknown>([
  2, // BadValue
  9, // FailedToParse
  14, // TypeMismatch
  15, // Overflow
  16, // InvalidLength
  28, // PathNotViable
  40, // ConflictingUpdateOperators
  52, // DollarPrefixedFieldName
  53, // InvalidIdField
  55, // InvalidDBRef
  56, // EmptyFieldName
  57, // DottedFieldName
  66, // ImmutableField
  121, // DocumentValidationFailure
  171, // CannotIndexParallelArrays
  241, // ConversionFailure
  10_334, // BSONObjectTooLarge
  15_958, // a $limit of 0
  15_975, // a bad direction for $sort
  15_998, // a field path with an empty part
  16_410, // a field path with a $
  16_610, // $mod by zero
  16_755, // coordinates that cannot be indexed
  17_419, // a document that an update makes too large
  17_420, // a document that an upsert makes too large
  31_249, // a projection whose paths collide
  31_250, // the same, in the other order
  31_253, // a projection that excludes and includes
  31_254, // the same, in the other order
  40_352, // an empty field path
  40_353, // a field path that ends in a dot
  51_024, // a negative skip or limit
  51_091, // an invalid regular expression
  51_108, // an invalid flag of a regular expression
  5_107_200, // a negative $skip
  5_107_201, // a negative $limit
]);

/** What is found before anything is sent, or in an answer. */
const NAMES = new Set<unknown>([
  // The driver
  'BSONError',
  'MongoInvalidArgumentError',
  // Mongoose
  'CastError',
  'DivergentArrayError',
  'DocumentNotFoundError',
  'MongooseBulkSaveIncompleteError',
  'MongooseBulkWriteError',
  'ObjectExpectedError',
  'ObjectParameterError',
  'ParallelSaveError',
  'StrictModeError',
  'StrictPopulateError',
  'ValidatorError',
  'VersionError',
]);

const WRITE_CONFLICT = 112;
/** These are conflicts only where the server asks for the transaction to be repeated. */
const TRANSIENT_CODES = new Set<unknown>([
  24, // LockTimeout
  246, // SnapshotUnavailable
  251, // NoSuchTransaction
]);

const isConflict = ({ code, errorLabels }: Fields): boolean =>
  code === WRITE_CONFLICT ||
  (TRANSIENT_CODES.has(code) && [errorLabels].flat().includes('TransientTransactionError'));

const isBadData = (code: unknown): boolean => code === DUPLICATE_KEY || SERVER_CODES.has(code);

/** MongoDB and Mongoose, when they refuse the data or find no document. */
export function mongodb(error: Fields): Verdict | undefined {
  const { name, code, writeErrors } = error;
  if (name === 'MongoClientBulkWriteError' && writeErrors instanceof Map && writeErrors.size > 0) {
    return [...writeErrors.values()].every(({ code }) => isBadData(code)) ? 'success' : 'failure';
  }
  const refused =
    code === DUPLICATE_KEY ||
    NAMES.has(name) ||
    (SERVER_ERRORS.has(name) && SERVER_CODES.has(code)) ||
    // Joi and Yup use this name too, perhaps for an answer that was broken.
    (name === 'ValidationError' && typeof error.addError === 'function') ||
    (code === 'ERR_OUT_OF_RANGE' && String(error.message).includes(BSON_BUFFER_SIZE)) ||
    // GridFS
    (name === 'MongoRuntimeError' && /^File ?not ?found/i.test(String(error.message)));
  if (refused) return 'success';
  if (!SERVER_ERRORS.has(name)) return undefined;
  return isConflict(error) ? 'retryable' : 'failure';
}
