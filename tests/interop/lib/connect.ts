// Connects one of the official clients: `v1`, `v2-legacy` or `v2-auto`.

import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

type Endpoint = string[] | string;

const info = { name: "interop", version: "1" };

function open<S, H>(
  endpoint: Endpoint,
  Stdio: new (server: { command: string; args: string[] }) => S,
  Http: new (url: URL, options: { requestInit: RequestInit }) => H,
  token?: string,
): S | H {
  const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
  if (typeof endpoint === "string") return new Http(new URL(endpoint), { requestInit: { headers } });
  return new Stdio({ command: endpoint[0], args: endpoint.slice(1) });
}

export async function connect(name: string, endpoint: Endpoint, capabilities: object = {}, token?: string): Promise<ClientV1 | v2.Client> {
  if (name === "v1") {
    const client = new ClientV1(info, { capabilities });
    await client.connect(open(endpoint, StdioV1, HttpV1, token));
    return client;
  }
  const mode = name === "v2-auto" ? "auto" : "legacy";
  const client = new v2.Client(info, { capabilities, versionNegotiation: { mode } });
  await client.connect(open(endpoint, StdioV2, v2.StreamableHTTPClientTransport, token));
  assert.equal(client.getNegotiatedProtocolVersion(), mode === "auto" ? "2026-07-28" : "2025-11-25");
  return client;
}
