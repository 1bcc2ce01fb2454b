import assert from "node:assert/strict";

export function makeLink(api, app, fields) {
  const ticket = { ticket_type: "webhook_app_access", webhook_app_slug: app.slug, ...fields };
  return api.post("/session/tickets", ticket);
}

/** Someone in the portal without a browser: a cookie, and the token of their forms. */
export class Visitor {
  constructor(origin, setCookie = "") {
    Object.assign(this, { origin, setCookie });
  }

  static async following(url) {
    const answer = await fetch(url, { redirect: "manual" });
    assert.equal(answer.status, 303);
    return new Visitor(new URL(url).origin, answer.headers.get("set-cookie"));
  }

  static async signingIn({ url }, key) {
    const answer = await new Visitor(url).post("sign-in", { key, csrf: "" });
    assert.equal(answer.status, 303, answer.text);
    return new Visitor(url, answer.headers.get("set-cookie"));
  }

  async get(path, { headers, ...options } = {}) {
    const answer = await fetch(`${this.origin}/portal/${path}`, {
      redirect: "manual",
      headers: { cookie: this.setCookie.split(";")[0], ...headers },
      ...options,
    });
    return { status: answer.status, headers: answer.headers, text: await answer.text() };
  }

  async token() {
    return (await this.get("reference")).text.match(/name="csrf" value="(\w+)"/)[1];
  }

  async post(path, fields = {}, headers) {
    const body = new URLSearchParams({ ...fields, csrf: fields.csrf ?? (await this.token()) });
    return this.get(path, { method: "POST", body, headers });
  }

  async isSignedIn() {
    const { status, headers } = await this.get("reference");
    assert.ok(status === 200 || /(sign-in|ended)(\?|$)/.test(headers.get("location")));
    return status === 200;
  }
}
