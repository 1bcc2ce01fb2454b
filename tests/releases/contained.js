import assert from "node:assert/strict";

/** Requires all of `before` in `now`. Objects may have gained fields; nothing else may differ. */
export function assertContained(before, now, message) {
  assert.deepEqual([...differences(before, now, "")], [], message);
}

function* differences(before, now, path) {
  const isObject = (value) => typeof value === "object" && value !== null;
  const alike = isObject(before) && isObject(now) && Array.isArray(before) === Array.isArray(now);
  if (alike && (!Array.isArray(before) || before.length === now.length)) {
    for (const key of Object.keys(before))
      yield* differences(before[key], now[key], path ? `${path}.${key}` : key);
  } else if (before !== now) {
    yield `${path} was ${JSON.stringify(before)}, and is ${JSON.stringify(now)}`;
  }
}

/** Parses JSON with each number as `#` and its digits, so that none is rounded. */
export function parseExactly(text) {
  const quoteNumber = (token) => (token.startsWith('"') ? token : `"#${token}"`);
  return JSON.parse(text.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, quoteNumber));
}
