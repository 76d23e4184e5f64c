// The official TypeScript client, 1.x or 2.x. Each line on stdin names one of its methods to call.
import { createInterface } from "node:readline";

const { server, major, mode, withTasks } = JSON.parse(process.argv[2]);

const modules = {
  1: { client: "sdk/client/index.js", stdio: "sdk/client/stdio.js", http: "sdk/client/streamableHttp.js" },
  2: { client: "client", stdio: "client/stdio", http: "client" },
}[major];
const load = (name) => import(`@modelcontextprotocol/${name}`);

async function transport() {
  if (!server.url) return new (await load(modules.stdio)).StdioClientTransport(server);
  const { StreamableHTTPClientTransport } = await load(modules.http);
  return new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } });
}

const { Client } = await load(modules.client);
const tasks = withTasks && new (await load("client/ext/tasks")).TasksClientExtension();
const options = { ...(mode && { versionNegotiation: { mode } }), ...(tasks && { extensions: [tasks] }) };
const client = new Client({ name: "driver", version: "1" }, options);
await client.connect(await transport());

const methods = {
  "tools/list": (params) => client.listTools(params),
  "tools/call": (params) => (tasks || client).callTool(params),
  "tasks/get": ({ taskId }) => tasks.get(taskId),
  "tasks/cancel": ({ taskId }) => tasks.cancel(taskId),
  "tasks/wait": ({ taskId }) => tasks.waitFor(taskId, { pollIntervalMs: 20 }),
};

// Ending through close() also ends a proxy that the client started.
const lines = createInterface({ input: process.stdin });
process.on("SIGTERM", () => lines.close());
lines.on("close", () => client.close().finally(() => process.exit()));
lines.on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const outcome = await methods[method](params).then(
    (result) => ({ result: result ?? {} }),
    (error) => ({ error: { code: error.code ?? null, message: String(error) } }),
  );
  console.log(JSON.stringify({ id, ...outcome }));
});
