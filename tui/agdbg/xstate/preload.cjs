// `agdbg run` loads this into every Node that it starts. It touches only what Stately's inspectors do.
"use strict";
const childProcess = require("node:child_process");
const http = require("node:http");

if (process.env.STATELY_INSPECT_URL?.startsWith("ws://127.0.0.1:")) {
  const listener = new URL(process.env.STATELY_INSPECT_URL);
  const { request } = http;
  const { spawn } = childProcess;

  // @statelyai/inspect reads no variable, and its default address is one that anybody could guess.
  // The caller is checked too, since the program may have a server of its own on that port.
  http.request = function (options, ...rest) {
    const isDefault = options?.host === "localhost" && String(options.port) === "8080" && options.path === "/";
    if (isDefault && options.headers?.Upgrade === "websocket" && isCalledByInspector()) {
      options = { ...options, host: listener.hostname, port: listener.port, path: listener.pathname };
    }
    return request.call(this, options, ...rest);
  };

  // @statelyai/sdk opens the address in a browser, which would show its secret path in the list of processes.
  childProcess.spawn = function (command, args, ...rest) {
    const page = `http://${listener.host}${listener.pathname}`;
    const opensPage = ["open", "xdg-open"].includes(command) && String(args?.[0]).startsWith(page);
    return opensPage ? spawn.call(this, "true", [], ...rest) : spawn.apply(this, arguments);
  };
}

function isCalledByInspector() {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 10;
  const { stack } = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return /@statelyai\/inspect|WebSocketAdapter\.start/.test(stack);
}
