import type { Verdict } from '../verdict.js';

interface Fields {
  name?: unknown;
  code?: unknown;
  message?: unknown;
  addError?: unknown;
}

const DUPLICATE_KEY = 11_000;

const SERVER_ERRORS = new Set<unknown>(['MongoServerError', 'MongoBulkWriteError']);
const SERVER_CODES = new Set<unknown>([
  2, // BadValue
  9, // FailedToParse
  14, // TypeMismatch
  28, // PathNotViable
  40, // ConflictingUpdateOperators
  52, // DollarPrefixedFieldName
  56, // EmptyFieldName
  66, // ImmutableField
  121, // DocumentValidationFailure
  241, // ConversionFailure
  10_334, // BSONObjectTooLarge
  15_958, // a $limit of 0
  16_755, // coordinates that cannot be indexed
  51_091, // an invalid regular expression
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
  'DocumentNotFoundError',
  'MongooseBulkWriteError',
  'ObjectExpectedError',
  'ObjectParameterError',
  'StrictModeError',
  'ValidatorError',
  'VersionError',
]);

/** MongoDB and Mongoose, when they refuse the data or find no document. */
export function documentStores(error: Fields): Verdict | undefined {
  const { name, code } = error;
  const refused =
    code === DUPLICATE_KEY ||
    NAMES.has(name) ||
    (SERVER_ERRORS.has(name) && SERVER_CODES.has(code)) ||
    // Joi and Yup use this name too, perhaps for an answer that was broken.
    (name === 'ValidationError' && typeof error.addError === 'function') ||
    // GridFS
    (name === 'MongoRuntimeError' && /^File ?not ?found/i.test(String(error.message)));
  return refused ? 'success' : undefined;
}
