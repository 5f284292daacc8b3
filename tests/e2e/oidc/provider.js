// node provider.js REDIRECT_URI CLIENT: an OpenID provider on loopback, which prints its issuer.
// Any password signs in. A login name is an e-mail address, and `a+ops@b` is in the group ops.
import { createServer } from "node:http";

// It warns of the settings that make it fit for tests only.
console.warn = () => {};
const { default: Provider } = await import("oidc-provider");

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const redirect_uris = [process.argv[2]];
// For the public client, claims come in the ID token, with strings where the standard wants other types.
const isLax = process.argv[3] === "public";
const flag = (value) => (isLax ? String(value) : value);

const provider = new Provider(issuer, {
  clients: [
    { client_id: "confidential", client_secret: "the client's secret", redirect_uris },
    { client_id: "public", token_endpoint_auth_method: "none", redirect_uris },
  ],
  pkce: { required: () => true },
  conformIdTokenClaims: !isLax,
  claims: { email: ["email", "email_verified", "updated_at"], groups: ["groups"] },
  findAccount: (_, email) => ({
    accountId: email,
    claims: () => ({
      sub: email,
      email,
      email_verified: flag(!email.startsWith("unverified")),
      updated_at: isLax ? "2026-01-05T08:00:00.000Z" : 1767600000,
      groups: email.split("@")[0].split("+").slice(1),
    }),
  }),
});
server.on("request", provider.callback());
console.log(issuer);
