// An inspector for XState through which agdbg can also send events. xstate.md shows its use.
import { createInspector, createWebSocketTransport } from "@statelyai/sdk";

function plain(key, value) {
  if (value instanceof Error) return { name: value.name, message: value.message, stack: value.stack };
  if (value?.root && value.getInitialSnapshot) return { config: { id: value.id } }; // A child machine has cycles.
  return typeof value === "function" ? { type: value.name } : typeof value === "bigint" ? `${value}` : value;
}

function copy(value) {
  try {
    return JSON.parse(JSON.stringify(value, plain));
  } catch (error) {
    return value === undefined ? undefined : `not JSON: ${error.message}`;
  }
}

export async function connect(url = process.env.STATELY_INSPECT_URL) {
  if (!url) return { inspect() {}, close() {} };
  const producerId = crypto.randomUUID();
  const transport = createWebSocketTransport({ url, role: "producer", producerId, metadata: { agdbg: 1 } });
  const post = transport.send;
  transport.send = (message) => post(Object.fromEntries(Object.entries(message).map(([k, v]) => [k, copy(v)])));
  const serializeSnapshot = ({ value, status, context, output, error }) =>
    ({ value, status, context: copy(context), output: copy(output), error: copy(error) });
  const inspector = createInspector({ transport, producerId, serializeSnapshot });
  const actors = new Map();
  inspector.on("stopped", ({ sessionId }) => actors.delete(sessionId));

  transport.onMessage(({ type, id, sessionId, event }) => {
    if (type !== "@statelyai.agdbg.send") return;
    const answer = { type: "@statelyai.agdbg.answer", id };
    try {
      answer.can = actors.get(sessionId).getSnapshot().can(event);
    } catch (error) {
      answer.error = String(error);
    }
    transport.send(answer);
    if (answer.can) actors.get(sessionId).send(event);
  });

  await inspector.ready;
  return {
    inspect(event) {
      if (event.type === "@xstate.actor") actors.set(event.actorRef.sessionId, event.actorRef);
      inspector.inspect(event);
    },
    close: () => setTimeout(() => transport.destroy()),
  };
}
