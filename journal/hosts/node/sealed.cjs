// A process is sealed while it has no means to read files, the network, real random numbers or a real clock. Its code,
// inputs and answers decide all that it does, so a server may keep it waiting in place of replaying it.
"use strict";
require("./steady.cjs"); // It replaces `crypto`, which must happen first.

const READS_NOTHING = /^(node:)?(assert|buffer|events|path|querystring|timers|url|util)(\/|$)/;
let sealed = true;

function unseal() {
  sealed = false;
}

/** Takes note of a built-in module, a package, or anything that is loaded with `require`. */
function noteImport(specifier) {
  if (!READS_NOTHING.test(specifier)) unseal();
}

function unsealOnRead(holder, name) {
  const found = Object.getOwnPropertyDescriptor(holder, name);
  if (!found) return;
  const set = (value) => Object.defineProperty(holder, name, { value, writable: true });
  const get = () => {
    unseal();
    return found.get ? found.get.call(holder) : found.value;
  };
  Object.defineProperty(holder, name, { get, set, configurable: true });
}

for (const name of ["fetch", "WebSocket", "crypto", "performance"]) unsealOnRead(globalThis, name);
for (const name of ["getBuiltinModule", "loadEnvFile", "hrtime", "pid"]) unsealOnRead(process, name);

module.exports = { isSealed: () => sealed, noteImport, unseal };
