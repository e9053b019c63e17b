// Usage: issuer.ts PORT [LIFETIME_FILE]. A real authorization server, with one public client, dynamic
// registration and a stand-in login page. LIFETIME_FILE holds the lifetime of new access tokens in
// seconds. Prints a line for each token request.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const lifetimeFile = process.argv[3];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const scopes = ["notes:read", "notes:write"];

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "interop",
      application_type: "native",
      token_endpoint_auth_method: "none",
      redirect_uris: ["http://127.0.0.1/callback"],
    },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "offline_access", ...scopes],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_: unknown, audience: string) => ({
        audience,
        scope: scopes.join(" "),
        accessTokenFormat: "jwt",
        accessTokenTTL: lifetimeFile ? Number(readFileSync(lifetimeFile, "utf8")) : 3600,
      }),
    },
  },
});
for (const event of ["grant.success", "grant.error"]) {
  provider.on(event, (context: { oidc: { params?: { grant_type?: string } } }): void => {
    console.log(event, context.oidc.params?.grant_type);
  });
}
provider.listen(port, "127.0.0.1");
