// A real OpenID provider on loopback. The header `x-person` stands for its login form.
// Usage: node provider.mjs MODULE REDIRECT_URI
import { once } from "node:events";
import { createServer } from "node:http";

const PEOPLE = {
  dev: { email: "dev@example.com", email_verified: true, groups: ["staff"] },
  lead: { email: "lead@example.com", email_verified: true, groups: ["staff", "leads"] },
  guest: { email: "guest@example.com", email_verified: true, groups: ["visitors"] },
  unverified: { email: "lead@example.com", email_verified: false, groups: ["leads"] },
};

const [module, redirect] = process.argv.slice(2);
const { default: Provider } = await import(module);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "byleave", client_secret: "a+secret%", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  conformIdTokenClaims: false,
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
  pkce: { required: () => true },
});

const protocol = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return protocol(request, response);
  const accountId = request.headers["x-person"];
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const consent = { grantId: await grant.save() };
  await provider.interactionFinished(request, response, { login: { accountId }, consent });
});
console.log(`issuer ${issuer}`);
