// Who may call a route. Each function here makes a row of the tables beside it, from a body that the
// route accepts and these options:
//
//   query      for its address
//   destroys   it spoils its tenant, as every PUT and DELETE does
//   reads      it is a POST that changes nothing, or that publishes, and so leaves no audit entry
//   unbound    no caller that is bound to an app may call it
//   inApp      it is about one app, though its path names none

const need = (roles, fixed) => (body, options) => ({ roles, body, ...fixed, ...options });

const OPERATORS = ["admin", "support", "read"];

/** Anyone, with or without a key. */
export const open = need(undefined);
export const publish = need(["admin", "publish"], { reads: true });
export const broadcast = need(["admin", "publish"], { unbound: true });
export const view = need([...OPERATORS, "customer", "viewer"]);
export const read = need(OPERATORS);
export const resend = need(["admin", "support", "customer"]);
export const manage = need(["admin", "customer"]);
export const administer = need(["admin"]);
export const own = need(["admin"], { unbound: true });
export const holdLink = need(["customer", "viewer"]);

export const destroys = { destroys: true };
export const reads = { reads: true };
export const unbound = { unbound: true };
export const inApp = { inApp: true };
export const asking = (query) => ({ query });
