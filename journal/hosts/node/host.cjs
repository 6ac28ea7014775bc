// Runs one JavaScript process for the engine. journal/hosts/host.py describes the messages.
"use strict";
const { uptime } = process; // A later read would break the seal.
const { ask, receive, tell } = require("./channel.cjs");
const steady = require("./steady.cjs");
const { building, cleanups, createContext, expectRecordedCalls, handleReply, unanswered } = require("./context.cjs");
const { describe } = require("./errors.cjs");
const { loadProcess, newFiles } = require("./modules.cjs");
const { isSealed, watchBuilders } = require("./sealed.cjs");

// How long a timer, or any other unfinished work, may hold up a process that is also waiting for an answer.
const TIMER_PATIENCE_MS = 1000;
const WORK_PATIENCE_MS = 20000;

const unhandled = new Map();
let outcome;
let isLoaded = false;
let isCleaning = false;
let raced = false;
let stepStarted = uptime();
/** How many timers and handles are no longer waited for. */
let background = 0;

function fail(error) {
  if (!isLoaded) ask({ op: "unloadable", error: describe(error) });
  if (!outcome || "value" in outcome) outcome = { error: describe(error) };
}

function halt(reason, payload) {
  outcome ??= { halt: { reason, payload } };
  return new Promise(() => {});
}

async function cleanUp() {
  for (const cleanup of cleanups.splice(0).reverse()) {
    try {
      await cleanup();
    } catch (error) {
      tell({ op: "print", text: `A cleanup failed: ${describe(error).message}\n` });
    }
  }
  ask({ op: "cleaned" });
}

/** Tells the engine that nothing more can happen without an answer, and acts on its reply. */
function idle() {
  if (!isLoaded && !unanswered.size) fail(new Error("Its top-level code waits for something that never happens."));
  if (outcome && !unanswered.size && unhandled.size) fail(unhandled.values().next().value);
  const facts = { raced, busy: background > 0, sealed: isSealed(), cleanups: cleanups.length };
  const state = { op: "idle", ...facts, files: newFiles() };
  let reply;
  try {
    reply = ask({ ...state, outcome });
  } catch (error) {
    const notJson = new TypeError(`The process's output is not JSON: ${error.message}`);
    reply = ask({ ...state, outcome: { error: describe(notJson) } });
  }
  stepStarted = uptime();
  expectRecordedCalls(reply.callsAreRecorded);
  if (reply.op === "clean") {
    process.removeAllListeners("beforeExit").on("beforeExit", () => ask({ op: "cleaned" }));
    isCleaning = true;
    cleanUp();
  } else {
    if (!reply.build) steady.advance(reply.now, reply.seed);
    handleReply(reply);
  }
  setImmediate(checkBusyLoop);
}

const needsEngine = () => !isCleaning && !building.size && (unanswered.size > 0 || outcome);

/** Reports idle while an interval, a long timeout or a server keeps the event loop from emptying. */
function checkBusyLoop() {
  if (background && needsEngine() && process.getActiveResourcesInfo().length <= background) idle();
}

function checkPatience() {
  const resources = process.getActiveResourcesInfo();
  const patience = resources.every((kind) => kind === "Timeout") ? TIMER_PATIENCE_MS : WORK_PATIENCE_MS;
  if (!needsEngine()) stepStarted = uptime();
  else if ((uptime() - stepStarted) * 1000 > patience) background = resources.length;
  checkBusyLoop();
}

// The losers of a race may be left unanswered. Any other call must have its answer before the run completes.
for (const name of ["race", "any"]) {
  const original = Promise[name];
  Promise[name] = function (contenders) {
    raced = true;
    return original.call(this, contenders);
  };
}

async function main({ file, exportName, check, inputs, now, seed, facts, trial, mayBeKept }) {
  watchBuilders(mayBeKept);
  steady.advance(now, seed);
  const [found, run] = await loadProcess(file, exportName);
  isLoaded = true;
  if (check) ask({ op: "loaded", exportName: found });
  const start = trial ? require("./trial.cjs").watching(run, trial) : run;
  const value = await start(inputs, createContext(facts, halt));
  outcome ??= { value: value ?? null };
}

process.on("beforeExit", idle);
process.on("uncaughtException", fail);
process.on("unhandledRejection", (error, promise) => unhandled.set(promise, error));
process.on("rejectionHandled", (promise) => unhandled.delete(promise));
setInterval(checkPatience, 20).unref();
main(receive()).catch(fail);
