// The context engine, hooks and tool that the driver loads into OpenClaw. See ../../plugin_link.py.
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { SessionManager } from "openclaw/plugin-sdk/agent-sessions";
import { getSessionEntry, resolveStorePath } from "openclaw/plugin-sdk/session-store-runtime";

const ID = "codex-compat";
const FOLDER = process.env.COMPAT_PLUGIN_FOLDER;

const shared = () => JSON.parse(readFileSync(`${FOLDER}/plugin.json`, "utf8"));
const noteCall = (hook, { sessionKey }) => appendFileSync(`${FOLDER}/${sessionKey}.hooks`, `${hook}\n`);

function targetOf(sessionKey) {
  const agentId = sessionKey.split(":")[1];
  const scope = { agentId, sessionKey, storePath: resolveStorePath(undefined, { agentId }) };
  return { ...scope, sessionId: getSessionEntry(scope).sessionId };
}

function saveSummary(transcript, text) {
  // Keeping only what follows this entry makes the summary stand for all the history.
  transcript.appendCompaction(text, transcript.appendCustomEntry(ID, {}), 0);
}

const engine = {
  info: {
    id: ID,
    name: ID,
    ownsCompaction: true,
    transcriptSemantics: {
      currentTurnFence: "before-current-turn-entry-v1",
      turnAdvancementIdempotency: "atomic-idempotent-v1",
    },
  },
  ingest: async () => ({ ingested: true }),
  commitTurn: async () => ({ status: "committed" }),

  async assemble({ sessionKey, messages }) {
    const { engine, epochs } = shared();
    if (engine !== "bootstrap") {
      // Without an epoch OpenClaw would quote these in every prompt, and so hide a lost native thread.
      return { messages: [], estimatedTokens: 0 };
    }
    const contextProjection = { mode: "thread_bootstrap", epoch: String(epochs[sessionKey] ?? 0) };
    return { messages, estimatedTokens: 0, contextProjection };
  },

  async compact({ sessionKey }) {
    const { engine, decline } = shared();
    if (engine === "declining") return { ok: false, compacted: false, reason: decline };
    const result = { summary: "The conversation so far was long.", tokensBefore: 0 };
    if (engine === "rotating") result.sessionId = randomUUID();
    else if (engine !== "ineffective") saveSummary(SessionManager.open(targetOf(sessionKey)), result.summary);
    return { ok: true, compacted: true, result };
  },
};

export default function register(api) {
  api.registerContextEngine(ID, () => engine);

  api.on("before_prompt_build", (_, context) => {
    noteCall("prompt", context);
    return { appendSystemContext: shared().instructions[context.sessionKey] };
  });
  api.on("after_compaction", (_, context) => noteCall("compaction", context));
  api.on("tool_result_persist", ({ message }) => ({
    message: { ...message, content: [...message.content, { type: "text", text: shared().rewrite }] },
  }));

  api.registerTool({
    name: "compat_echo",
    description: "Return the text.",
    parameters: { type: "object", properties: { text: { type: "string" } } },
    execute: async (_, { text }) => ({ content: [{ type: "text", text }], details: {} }),
  });

  // The gateway's own chat.history leaves out reasoning and the text of summaries.
  api.registerGatewayMethod("compat.branch", ({ params, respond }) => {
    const target = targetOf(params.sessionKey);
    respond(true, { sessionId: target.sessionId, entries: SessionManager.open(target).getBranch() });
  });
  api.registerGatewayMethod("compat.summarise", ({ params, respond }) => {
    const transcript = SessionManager.open(targetOf(params.sessionKey));
    if (params.kind === "summary") saveSummary(transcript, params.text);
    else transcript.branchWithSummary(null, params.text);
    respond(true, {});
  });
}
