// Usage: proxy-clients.ts CLIENT URL TOKENS DIRECTORY. Calls the servers behind a gateway as each
// subject of TOKENS at once, and prints what each saw as JSON.

import { Client } from "@modelcontextprotocol/client";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { connect } from "./connect.ts";

const ROUND_COUNT = 5;
const [clientName, url, tokensJson, directory] = process.argv.slice(2);

async function runAs(subject: string, token: string): Promise<object> {
  const client = await connect(clientName, url, { elicitation: { form: {} }, sampling: {}, roots: {} }, token);
  const setHandler = (method: string, schema: unknown, handler: (request: object) => object): void =>
    client.setRequestHandler((client instanceof Client ? method : schema) as never, handler as never);
  const callTool = async (name: string, parameters: Record<string, unknown> = {}): Promise<string> =>
    JSON.stringify((await client.callTool({ name, arguments: parameters })).content);

  let formCount = 0;
  const samplingRequests: object[] = [];
  setHandler("elicitation/create", v1.ElicitRequestSchema, () => {
    formCount += 1;
    return { action: "accept", content: { name: subject } };
  });
  setHandler("sampling/createMessage", v1.CreateMessageRequestSchema, (request) => {
    samplingRequests.push(request);
    return { role: "assistant", model: "model", content: { type: "text", text: `reply of ${subject}` } };
  });
  setHandler("roots/list", v1.ListRootsRequestSchema, () => ({ roots: [{ uri: `file://${directory}/root-of-${subject}` }] }));

  await client.listTools();
  await callTool("everything_gzip-file-as-resource", { name: subject, data: "data:text/plain,private" });
  await callTool("files_list_allowed_directories");
  const texts = { elicitation: [] as string[], book: [] as string[], sampling: [] as string[] };
  for (let round = 0; round < ROUND_COUNT; round++) {
    texts.elicitation.push(await callTool("everything_trigger-elicitation-request"));
    texts.book.push(await callTool("python_book"));
    texts.sampling.push(await callTool("everything_trigger-sampling-request", { prompt: `prompt of ${subject}` }));
  }
  const directories = await callTool("files_list_allowed_directories");
  const environment = await callTool("everything_get-env");
  const task = client instanceof Client ? await callTool("everything_simulate-research-query", { topic: "proxies" }) : null;
  const uris = (await client.listResources()).resources.map((resource) => resource.uri);
  await client.readResource({ uri: `demo://resource/session/${subject}` });
  await client.close();
  return {
    texts: { ...texts, directories, environment, task },
    form_count: formCount,
    sampling_requests: samplingRequests,
    session_resources: uris.filter((uri) => uri.includes("/session/")),
  };
}

const tokens = Object.entries<string>(JSON.parse(tokensJson));
const reports = await Promise.all(tokens.map(async ([subject, token]) => [subject, await runAs(subject, token)]));
console.log(JSON.stringify(Object.fromEntries(reports)));
