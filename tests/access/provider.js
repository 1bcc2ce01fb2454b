// A real OpenID provider on loopback, whose answers a test can spoil, and a browser's part in a sign-in.
import { once } from "node:events";
import http from "node:http";

import { decodeJwt, exportJWK, generateKeyPair, SignJWT } from "jose";
import Provider from "oidc-provider";

import { onCleanup } from "../support/cleanup.js";

export const CLIENT = { id: "hookhaul", secret: "a secret: with/odd+characters%" };

/** `people` maps a login to its groups. Groups are given only by the userinfo endpoint. */
export async function startProvider(redirectUris, people) {
  const server = http.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(issuer, {
    clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: redirectUris }],
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid: "only" }] },
    cookies: { keys: ["for tests"] },
    claims: { email: ["email"], groups: ["groups"] },
    pkce: { required: () => true },
    // Its own pages load a font from another host.
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 60, Grant: 600, IdToken: 60, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, groups: people[sub] }),
    }),
  });

  const started = {
    issuer,
    /** `{ claims, key }` to put in the ID tokens that follow. */
    spoil: undefined,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
  provider.use(async (context, next) => {
    if (context.path.startsWith("/interaction/")) return logIn(provider, context);
    await next();
    if (context.path === "/token" && context.body.id_token && started.spoil) {
      const { claims, key = privateKey } = started.spoil;
      context.body.id_token = await new SignJWT({ ...decodeJwt(context.body.id_token), ...claims })
        .setProtectedHeader({ alg: "RS256", kid: "only" })
        .sign(key);
    }
  });
  server.on("request", provider.callback());
  onCleanup(started.stop);
  return started;
}

async function logIn(provider, context) {
  const { login } = context.query;
  if (!login) {
    context.type = "html";
    context.body = `<link rel="icon" href="data:,"><form><label>Login <input name="login"></label><button>Continue</button></form>`;
    return;
  }
  const { params } = await provider.interactionDetails(context.req, context.res);
  const grant = new provider.Grant({ accountId: login, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result =
    login === "unwilling"
      ? { error: "access_denied", error_description: "the user said no" }
      : { login: { accountId: login }, consent: { grantId: await grant.save() } };
  context.redirect(await provider.interactionResult(context.req, context.res, result));
}

/** Goes as far as the provider's last redirect: `{ asked, callback, cookie }`. */
export async function visitProvider(origin, login) {
  const begun = await fetch(`${origin}/portal/oidc-sign-in`, { redirect: "manual" });
  const [asked, jar] = [new URL(begun.headers.get("location")), new Map()];
  let url = asked;
  while (url.origin === asked.origin) {
    if (url.pathname.startsWith("/interaction/")) url.searchParams.set("login", login);
    const headers = { cookie: [...jar.values()].join("; ") };
    const answer = await fetch(url, { redirect: "manual", headers });
    for (const line of answer.headers.getSetCookie())
      jar.set(line.split("=")[0], line.split(";")[0]);
    if (!answer.headers.has("location")) throw new Error(await answer.text());
    url = new URL(answer.headers.get("location"), url);
  }
  return { asked, callback: url, cookie: begun.headers.get("set-cookie").split(";")[0] };
}
