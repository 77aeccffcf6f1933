"""JavaScript programs on the real npm packages, which `.ci/envs/xstate.sh` installs."""

import re
import shutil
from pathlib import Path

from agdbg.sources.recording import recordings
from agent_hook.storage.discovery import live_processes
from tests.environments import ENVS, needs
from tests.harness import AGDBG, eventually
from tests.programs import source_of

ROOT = Path(__file__).parents[3]
PACKAGES = ENVS / "xstate/node_modules"
needs_packages = needs("xstate", PACKAGES.exists() and shutil.which("node"))

# Whatever goes wrong, a client's default address and Stately's relay stay out of reach.
PRELUDE = """
    import net from "node:net";
    import readline from "node:readline";
    import WebSocket from "ws";
    globalThis.WebSocket = WebSocket;
    const url = process.env.STATELY_INSPECT_URL;
    const dial = net.Socket.prototype.connect;
    net.Socket.prototype.connect = function (...given) {
      const { host, port } = given.flat()[0];
      if (host !== "127.0.0.1" || String(port) !== new URL(url).port) throw new Error(`fenced: ${host}:${port}`);
      return dial.apply(this, given);
    };
    const lines = readline.createInterface({ input: process.stdin })[Symbol.asyncIterator]();
"""

SDK = """
    import { createInspector } from "@statelyai/sdk";
    if (!url.startsWith("ws://127.0.0.1:")) throw new Error("no loopback address");
    const inspector = createInspector({ autoOpen: false, ...OPTIONS });
    const close = () => inspector.ready.then(() => setTimeout(() => inspector.destroy()));
"""
STOCK_SDK = SDK.replace("OPTIONS", "{}")
SDK_WITH_CONTEXT = SDK.replace(
    "OPTIONS", "{ serializeSnapshot: ({ value, status, context }) => ({ value, status, context }) }"
)

INSPECT = """
    import { createWebSocketInspector } from "@statelyai/inspect";
    const inspector = createWebSocketInspector(OPTIONS);
    const stopOnceOpen = () => (inspector.adapter.status === "open" ? inspector.stop() : setTimeout(stopOnceOpen, 5));
    const close = () => setTimeout(() => setTimeout(stopOnceOpen));
"""
DEFAULT_INSPECT = INSPECT.replace("OPTIONS", "")
ADDRESSED_INSPECT = INSPECT.replace("OPTIONS", "{ url }")

TRANSPORT = """
    import { connect } from "./agdbg.mjs";
    const inspector = await connect();
    const { close } = inspector;
"""

V5 = source_of("debugger/xstate/writer_v5.mjs")

_V6 = """
    import { createActor, createAsyncLogic, createMachine } from "xstate6";
    const llm = createAsyncLogic({ run: async ({ input }) => `about ${input.topic}` });
    const critic = createMachine({
      id: "critic",
      initial: "reading",
      states: { reading: { after: { 1: { target: "judged" } } }, judged: { type: "final" } },
      output: { score: 7 },
    });
    const machine = createMachine({
      id: "writer",
      context: { draft: null },
      initial: "draft",
      states: {
        draft: { invoke: { id: "llm", src: llm, input: { topic: "owls" },
          onDone: ({ event }) => ({ target: "judge", context: { draft: event.output } }) } },
        judge: { invoke: { src: CRITIC, onDone: { target: "review" }, onError: { target: "review" } } },
        review: { on: {
          APPROVE: ({ event }) => (event.by === "ada" ? { target: "done" } : undefined),
          AGAIN: { target: "draft" },
        } },
        done: { type: "final" },
      },
    }).provide({ actors: { critic } });
"""
V6 = _V6.replace("CRITIC", '"critic"')
V6_WITH_INLINE_CHILD = _V6.replace("CRITIC", "critic")  # The stock SDK throws on its cycles.

# Each line of its input is an event.
RUN = """
    const actor = createActor(machine, { inspect: inspector.inspect });
    actor.subscribe({ complete() {
      console.log("finished", JSON.stringify(actor.getSnapshot().context));
      close();
      process.stdin.destroy();
    } });
    actor.start();
    (async () => { for await (const line of lines) actor.send(JSON.parse(line)); })();
"""


def manual_blocks():
    return re.findall(r"```js\n(.*?)```", (ROOT / "docs/frameworks/xstate.md").read_text(), re.DOTALL)


def write(lab, *pieces, name="agent.mjs"):
    if not (lab.folder / "node_modules").exists():
        (lab.folder / "node_modules").symlink_to(PACKAGES)
        lab.write((ROOT / "docs/frameworks/agdbg.mjs").read_text(), "agdbg.mjs")
    return lab.write([PRELUDE, *pieces], name)


def launch(lab, *pieces):
    return lab.spawn([*AGDBG, "run", "--no-ui", "--", "node", write(lab, *pieces)])


def listen(lab):
    listener = lab.spawn([*AGDBG, "listen"])
    listener.printed("agdbg attach")
    return listener, listener.stdout.strip()


def finished_recording(lab):
    eventually(lambda: recordings() and not live_processes(), "the listener to finish")
    (path,) = recordings()
    return lab.open(path)
