// Usage: sign.ts ISSUER AUDIENCE [SUBJECT…]. Prints a new public key and tokens that it signed, as JSON.

import { generateKeyPairSync, sign } from "node:crypto";

const [iss, aud, ...subjects] = process.argv.slice(2);
const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString("base64url");
function signToken(sub: string): string {
  const message = `${encode({ alg: "EdDSA" })}.${encode({ iss, aud, sub, exp: Date.now() / 1000 + 600 })}`;
  return `${message}.${sign(null, Buffer.from(message), privateKey).toString("base64url")}`;
}
const tokens = Object.fromEntries(subjects.map((subject) => [subject, signToken(subject)]));
console.log(JSON.stringify({ key: publicKey.export({ format: "jwk" }), token: signToken("user"), tokens }));
