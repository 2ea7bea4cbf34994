// A small gateway in another language. With FAULT set, it trims old tool output to save tokens.
import http from "node:http";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { parseArgs } from "node:util";

const text = { type: "string" };
const { values: options } = parseArgs({ options: { port: text, upstream: text } });

function withoutOldToolOutput(body) {
  const request = JSON.parse(body);
  if (!Array.isArray(request.input)) return body;
  const lastQuestion = request.input.findLastIndex((item) => item.role === "user");
  for (const item of request.input.slice(0, lastQuestion)) {
    if (item.type?.endsWith("_call_output")) item.output = "(trimmed)";
  }
  return JSON.stringify(request);
}

async function forward(request, response) {
  let body = await buffer(request);
  if (process.env.FAULT && body.length) body = withoutOldToolOutput(body);
  const { host, connection, "content-length": _, "chatgpt-account-id": __, ...headers } = request.headers;
  headers.authorization = `Bearer ${process.env.UPSTREAM_KEY}`;
  const url = options.upstream + request.url.replace(/^\/v1/, "");
  const upstream = http.request(url, { method: request.method, headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.headers);
    pipeline(answer, response, () => {});
  });
  upstream.on("error", () => response.destroy());
  response.on("close", () => upstream.destroy());
  upstream.end(body);
}

http
  .createServer((request, response) => forward(request, response).catch(() => response.destroy()))
  .listen(options.port, "127.0.0.1");
