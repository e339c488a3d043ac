// A provider on loopback that does what Google, Entra or a stock Keycloak is documented to do.
// The header `x-person` stands for its login form, and holds the ID token's claims as JSON.
// Usage: node lookalike.mjs google|entra|keycloak
import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const KINDS = {
  google: { path: "", scopes: ["openid", "email", "profile"] },
  entra: { path: "/tenant/v2.0", scopes: ["openid", "profile", "email", "offline_access"] },
  keycloak: { path: "/realms/team", scopes: ["openid", "email", "profile", "roles", "acr"] },
};
const { path, scopes } = KINDS[process.argv[2]];

const rsa = () => generateKeyPairSync("rsa", { modulusLength: 2048 });
const ec = (namedCurve) => generateKeyPairSync("ec", { namedCurve });
const published = (pair, more) => ({ ...pair.publicKey.export({ format: "jwk" }), ...more });
const [own, other] = [rsa(), rsa()];
const keys = [
  published(ec("P-521"), { kid: "large", use: "sig", alg: "ES512" }),
  published(ec("P-256"), { kid: "agree", use: "enc", alg: "ECDH-ES" }),
  published(other, { kid: "wrap", use: "enc", alg: "RSA-OAEP" }),
  { kid: "new", kty: "AKP", alg: "ML-DSA-65", pub: "AAAA" },
  published(own, { kid: "own", use: "sig" }),
];

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const origin = `http://127.0.0.1:${server.address().port}`;
const issuer = origin + path;
const codes = new Map();

function authorize(query, person) {
  const asked = query.get("scope").split(" ");
  const back = new URL(query.get("redirect_uri"));
  back.searchParams.set("state", query.get("state"));
  if (asked.every((scope) => scopes.includes(scope))) {
    const code = randomUUID();
    const claims = { nonce: query.get("nonce"), ...person };
    if (!asked.includes("profile")) claims.preferred_username = undefined;
    codes.set(code, { claims, challenge: query.get("code_challenge") });
    back.searchParams.set("code", code);
  } else {
    back.searchParams.set("error", "invalid_scope");
    back.searchParams.set("error_description", `Invalid scopes: ${asked.join(" ")}`);
  }
  return back.href;
}

function exchange(form, authorization) {
  if (authorization !== `Basic ${btoa("byleave:secret")}`) {
    const error_description = "AADSTS7000215: Invalid client secret provided.";
    return [401, { error: "invalid_client", error_description }];
  }
  const { claims, challenge } = codes.get(form.get("code"));
  if (createHash("sha256").update(form.get("code_verifier")).digest("base64url") !== challenge) {
    return [400, { error: "invalid_grant" }];
  }
  const iat = Math.floor(Date.now() / 1000);
  const signed = [
    { alg: "RS256", typ: "JWT", kid: "own" },
    { iss: issuer, aud: "byleave", iat, exp: iat + 3600, ...claims },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const { privateKey } = claims.signed_with_another_key ? other : own;
  const id_token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  return [200, { access_token: "unused", token_type: "Bearer", expires_in: 3599, id_token }];
}

const metadata = {
  issuer,
  authorization_endpoint: `${origin}/authorize`,
  token_endpoint: `${origin}/token`,
  jwks_uri: `${origin}/keys`,
  scopes_supported: scopes,
  response_types_supported: ["code", "id_token", "code id_token"],
  subject_types_supported: ["public", "pairwise"],
  id_token_signing_alg_values_supported: ["RS256", "ES512"],
  token_endpoint_auth_methods_supported: ["client_secret_post", "client_secret_basic"],
};

server.on("request", async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, origin);
  const reply = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  switch (pathname) {
    case `${path}/.well-known/openid-configuration`:
      return reply(200, metadata);
    case "/keys":
      return reply(200, { keys });
    case "/authorize": {
      const location = authorize(searchParams, JSON.parse(request.headers["x-person"]));
      return response.writeHead(302, { location }).end();
    }
    case "/token": {
      const form = new URLSearchParams(await text(request));
      return reply(...exchange(form, request.headers.authorization));
    }
    default:
      return reply(404, { error: "Realm does not exist" });
  }
});
console.log(`issuer ${issuer}`);
