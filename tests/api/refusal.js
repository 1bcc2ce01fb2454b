import assert from "node:assert/strict";

const CODES = {
  400: "invalid_request",
  401: "unauthorized",
  403: "forbidden",
  404: "not_found",
  405: "method_not_allowed",
  409: "conflict",
  413: "payload_too_large",
  503: "unavailable",
};

/** Checks that an answer is the API's error for `status`, and that its message matches `causes`. */
export function assertRefusal(response, status, ...causes) {
  const seen = `answered ${response.status}: ${response.text.slice(0, 500)}`;
  assert.equal(response.status, status, seen);
  assert.deepEqual(Object.keys(response.body).sort(), ["code", "details", "message"], seen);
  assert.equal(response.body.code, CODES[status], seen);
  for (const cause of causes) assert.match(response.body.message, cause);
  return response.body;
}

/** Sends `route`, such as "POST /trigger", and checks its refusal in the same way. */
export async function refused(api, route, body, status, ...causes) {
  const [method, path = ""] = route.split(" ");
  return assertRefusal(await api.request(method, path, { body }), status, ...causes);
}
