// A process is sealed while it has no means to read files, the network, real random numbers or a real clock. Its code,
// inputs and answers decide all that it does, so a server may keep it waiting in place of replaying it.
// No replay runs the builder of a recorded task, so a builder that may change any variable breaks the seal too.
"use strict";
require("./steady.cjs"); // It replaces `crypto`, which must happen first.

const READS_NOTHING = /^(node:)?(assert|buffer|events|path|querystring|timers|url|util)(\/|$)/;
const PROBE = "__babysitterBuilder";
let sealed = true;
let inspector;

function unseal() {
  sealed = false;
}

/** Takes note of a built-in module, a package, or anything that is loaded with `require`. */
function noteImport(specifier) {
  if (!READS_NOTHING.test(specifier)) unseal();
}

/** Starts to check builders. A host that will not be kept is spared that, and counts as unsealed. */
function watchBuilders(mayBeKept) {
  if (!(mayBeKept && process.features.inspector)) return unseal();
  inspector = new (require("node:inspector").Session)();
  inspector.connect();
}

/** Tries a builder in V8's mode for debuggers' previews, which stops code before it can have any side effect. */
function noteBuilder(build) {
  if (!sealed) return;
  let isPure = false;
  globalThis[PROBE] = build;
  const request = { expression: `${PROBE}()`, throwOnSideEffect: true, silent: true };
  inspector.post("Runtime.evaluate", request, (_error, reply) => (isPure = reply?.result.value === true));
  delete globalThis[PROBE];
  if (!isPure) unseal();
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

for (const name of ["fetch", "WebSocket", "EventSource", "crypto", "performance", "Intl", "Temporal"])
  unsealOnRead(globalThis, name);
for (const name of ["getBuiltinModule", "loadEnvFile", "hrtime", "uptime", "pid", "ppid"]) unsealOnRead(process, name);

module.exports = { isSealed: () => sealed, noteBuilder, noteImport, unseal, watchBuilders };
