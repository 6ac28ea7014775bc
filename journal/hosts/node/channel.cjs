// Sends messages to the engine and receives its replies. This is synchronous,
// so that a waiting host leaves the event loop empty.
"use strict";
const { readSync, writeSync } = require("node:fs");

// Programs that a process starts share our stdout. The mark tells our lines from theirs.
const mark = process.argv[2];
const exit = process.reallyExit.bind(process);
const chunk = Buffer.allocUnsafe(1 << 16);

function retrying(operation) {
  for (;;) {
    try {
      return operation();
    } catch (error) {
      // A child that shares a pipe can make it non-blocking. Any other failure means that the engine is gone.
      if (error.code !== "EAGAIN" && error.code !== "EINTR") exit(0);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

function jsonReplacer(_key, value) {
  if (typeof value === "bigint") return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? { name: value.name, message: value.message, ...value } : value;
}

let sending = false;

function encode(message) {
  sending = true;
  try {
    return JSON.stringify(message, jsonReplacer);
  } finally {
    sending = false;
  }
}

let unsent = "";

/** Sends a message together with the next one, which saves waking the engine twice. */
function tellSoon(message) {
  const line = `${mark}${encode(message)}\n`;
  unsent += line;
  if (unsent.length > chunk.length) flush();
}

function tell(message) {
  tellSoon(message);
  flush();
}

function flush() {
  const bytes = Buffer.from(unsent);
  unsent = "";
  for (let sent = 0; sent < bytes.length;) sent += retrying(() => writeSync(1, bytes, sent));
}

function receive() {
  const parts = [];
  for (;;) {
    const size = retrying(() => readSync(0, chunk, 0, chunk.length, null));
    if (!size) exit(0);
    // The engine writes ASCII, one line at a time.
    parts.push(chunk.latin1Slice(0, size));
    if (chunk[size - 1] === 10) return JSON.parse(parts.join(""));
  }
}

function ask(message) {
  tell(message);
  return receive();
}

function write(text, _encoding, done) {
  tell({ op: "print", text: String(text) });
  done();
}

// Node's own streams would buffer, and their text could land in the middle of a message.
for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
  let stream;
  const get = () => (stream ??= Object.assign(new (require("node:stream").Writable)({ write }), { fd }));
  Object.defineProperty(process, name, { get, configurable: true });
}

module.exports = { ask, isSending: () => sending, receive, tell, tellSoon };
