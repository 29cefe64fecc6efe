import { isObject, read } from './causes.js';

/** A longer text is no error's body, and would take long to parse. */
const MAX_TEXT = 65_536;

/** The `error` object in a JSON answer, where OpenAI, Anthropic and Google say what went wrong. */
export function errorBodyOf(source: unknown): object | undefined {
  const response = read(source, 'response');
  const bodies = [
    read(response, 'data'), // axios, gaxios
    read(response, 'body'), // got
    read(source, 'data'),
    read(source, 'error'), // Anthropic
    source, // OpenAI
    read(source, 'responseBody'), // the Vercel AI SDK
    read(source, 'message'), // Google GenAI
  ];
  for (const given of bodies) {
    const body = typeof given === 'string' ? jsonIn(given) : given;
    // Google's streaming methods answer with a list.
    const error = read(Array.isArray(body) ? body[0] : body, 'error');
    if (isObject(error)) return error;
  }
  return undefined;
}

function jsonIn(text: string): unknown {
  if (text.length > MAX_TEXT || !text.includes('"error"')) return undefined;
  try {
    return JSON.parse(text.slice(text.search(/[[{]/)));
  } catch {
    return undefined;
  }
}
