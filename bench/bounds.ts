// The figures that must hold.

/** What a generated scenario must reach, beside the same app without the library. */
export const BESIDE_CONTROL = { served: 97, timeFactor: 2, extraSeconds: 60 };
