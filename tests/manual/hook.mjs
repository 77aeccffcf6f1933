// A hook in another language, made from docs/protocol.md and docs/recording.md. It holds before its one tool call.
import { execFileSync } from "node:child_process";
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { WebSocketServer } from "ws";

const name = "shop.js";
const now = () => Date.now() / 1000;
const token = randomBytes(32).toString("hex");
const holds = new Map();
let recording = Buffer.alloc(0);
let lastSeq = 0;
let lastHold = 0;

function verifyClient({ req }, answer) {
  const [offered, right] = [req.headers.authorization ?? "", `Bearer ${token}`].map((text) => Buffer.from(text));
  if ("origin" in req.headers) return answer(false, 403);
  answer(offered.length === right.length && timingSafeEqual(offered, right), 401);
}

const server = new WebSocketServer({ host: "127.0.0.1", port: 0, verifyClient });
const broadcast = (frame) => server.clients.forEach((client) => client.send(frame));
const status = (caught_up) =>
  JSON.stringify({ type: "status", caught_up, holds: [...holds.values()].map(({ hold }) => hold) });

function write(line) {
  const bytes = Buffer.from(`${JSON.stringify(line)}\n`);
  recording = Buffer.concat([recording, bytes]);
  broadcast(bytes);
}

function record(type, fields) {
  write({ type, seq: ++lastSeq, time: now(), ...fields });
  return lastSeq;
}

function release(id, how) {
  const { hold, goOn } = holds.get(id);
  holds.delete(id);
  record("released", { call: hold.call, hold: id, how });
  broadcast(status(true));
  goOn();
}

function carryOut({ type, how, hold: id, path, value }) {
  if (id && !holds.has(id)) throw new Error(`there is no hold ${id}`);
  if (type === "detach" || (type === "resume" && how === "continue")) {
    for (const each of id ? [id] : [...holds.keys()]) release(each, how ?? type);
    return { message: "released" };
  }
  if (type === "set" && path.length === 2 && path[0] === "args") {
    const { call, values } = holds.get(id).hold;
    const data = { before: values.args[path[1]], after: JSON.parse(value.text) };
    values.args[path[1]] = data.after;
    record("intervention", { call, word: "set", subject: path.join("."), ...data, args: values.args });
    broadcast(status(true));
    return { data };
  }
  throw new Error(`this hook cannot ${how ?? type}`);
}

server.on("connection", (client, request) => {
  const offset = new URLSearchParams(request.url.split("?")[1]).get("offset");
  client.send(status(false));
  if (offset !== "end") client.send(recording.subarray(Number(offset)));
  client.send(status(true));
  client.on("message", (frame) => {
    const { id, command } = JSON.parse(frame);
    try {
      client.send(JSON.stringify({ type: "ack", id, ...carryOut(command) }));
    } catch (error) {
      client.send(JSON.stringify({ type: "ack", id, ok: false, message: error.message }));
    }
  });
});

function announce(url) {
  const folder = `${process.env.AGDBG_HOME}/live`;
  const file = `${process.pid}-${randomBytes(4).toString("hex")}.json`;
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const descriptor = fs.openSync(`${folder}/.${file}`, "wx", 0o600);
  // Node has no flock. The command locks our open file, which stays locked after the command has ended.
  execFileSync("flock", ["3"], { stdio: ["ignore", "ignore", "inherit", descriptor] });
  fs.writeSync(descriptor, JSON.stringify({ pid: process.pid, name, url, token }));
  fs.renameSync(`${folder}/.${file}`, `${folder}/${file}`);
}

async function tool(run, name, args, work) {
  const call = record("start", { call: run, kind: "tool", name, args });
  const place = { run, call, subject: "tool", name, phase: "before" };
  const hold = { id: ++lastHold, kind: "hold", ...place, allows: ["continue", "set args"] };
  record("held", { call, hold });
  await new Promise((goOn) => {
    holds.set(hold.id, { hold: { ...hold, values: { args } }, goOn });
    broadcast(status(true));
  });
  const result = work(args);
  record("end", { call, result });
  return result;
}

await once(server, "listening");
const url = `ws://127.0.0.1:${server.address().port}`;
write({ type: "header", format: "agdbg", version: 1, pid: process.pid, name, time: now() });
if (process.argv.includes("--announce")) announce(url);
console.log(`listening ${url} ${token}`);

const run = record("start", { kind: "run", name: "support" });
console.log(await tool(run, "refund", { order: "8812", amount: 900 }, ({ amount }) => `refunded ${amount}`));
record("end", { call: run });
record("exit", { code: 0 });
fs.writeFileSync("shop.jsonl", recording);
server.clients.forEach((client) => client.close());
server.close();
