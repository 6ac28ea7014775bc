// The `ctx` of a process. It reports each call to the engine, and decides nothing.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { ask, tell, tellSoon } = require("./channel.cjs");
const { describe, revive } = require("./errors.cjs");
const { newFiles } = require("./modules.cjs");
const { watchRejections } = require("./rejections.cjs");
const { defineTask, globalTaskRegistry } = require("./sdk.cjs");
const { noteBuilder } = require("./sealed.cjs");
const steady = require("./steady.cjs");

/** A call without an answer never settles, so no `catch` can carry on past it. */
const unanswered = new Map();
const cleanups = [];
const building = new Set();
let calls = 0;
let callsAreRecorded = false;

/** Takes note of whether the engine expects that the calls until the next `idle` need no reply. */
function expectRecordedCalls(expected) {
  callsAreRecorded = Boolean(expected);
}

/** Does what the engine says about one call: settle it, or run its builder. */
function handleReply({ id, value, error, watch, build: facts }) {
  if (facts) return build(id, facts);
  const { resolve, reject } = unanswered.get(id);
  unanswered.delete(id);
  if (error) reject(revive(error));
  else resolve(watchRejections(value, watch));
}

function log(...parts) {
  try {
    const text = (part) =>
      typeof part === "string" ? part : require("node:util").inspect(part, { breakLength: Infinity });
    const label = parts.length > 1 ? text(parts.shift()) : undefined;
    tell({ op: "log", label, message: parts.map(text).join(" "), replayed: !steady.isBuilding() });
  } catch {
    // Logging never fails a run.
  }
}
for (const level of ["debug", "info", "warn", "error"]) log[level] = (...parts) => log(level, ...parts);

const now = () => new Date(steady.recordedTime());

function taskContext(facts) {
  const toTaskRelativePath = (file) => path.posix.join("tasks", facts.effectId, String(file).replaceAll("\\", "/"));
  return {
    ...facts,
    log,
    now,
    toTaskRelativePath,
    async createBlobRef(name, value) {
      const isRaw = typeof value === "string" || value instanceof Uint8Array;
      const suffix = isRaw || name.endsWith(".json") ? "" : ".json";
      const file = `blobs/${String(name).replace(/[^\w.-]+|^\./g, "-")}${suffix}`;
      fs.mkdirSync(path.join(facts.taskDir, "blobs"), { recursive: true });
      fs.writeFileSync(path.join(facts.taskDir, file), isRaw ? value : JSON.stringify(value, null, 2));
      return toTaskRelativePath(file);
    },
    agent: ({ title, labels, ...agent }) => ({ kind: "agent", title, labels, agent }),
    task: (definition) => definition,
    breakpoint: (payload) => ({ kind: "breakpoint", title: payload.title, metadata: { payload } }),
  };
}

function call(type, fields, task) {
  return new Promise((resolve, reject) => {
    const id = ++calls;
    const facts = { local: task?.local, usedChance: steady.usedChance(), files: newFiles() };
    const message = { op: "call", id, type, ...fields, ...facts };
    let reply = {};
    if (callsAreRecorded) tellSoon({ ...message, wentOn: true });
    else reply = ask(message);
    unanswered.set(id, { resolve, reject, task, args: fields.args });
    if (reply.error || reply.build) handleReply({ id, ...reply });
  });
}

/** A builder does not run again on replay, so what it does to its arguments, such as a sort, must not reach the process. */
function copyOf(value) {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!value || Object.getPrototypeOf(value) !== Object.prototype || value.toJSON) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copyOf(item)]));
}

/** Tells whether a builder's result runs no more code later. Encoding it runs its getters now. */
const isPlainData = (made) => typeof made?.then !== "function" && Boolean(JSON.stringify(made));

async function build(id, facts) {
  const { task, args, reject } = unanswered.get(id);
  let reply = {};
  building.add(id);
  try {
    const made = steady.whileBuilding(() => {
      const [given, context] = [task.local ? args : copyOf(args), taskContext(facts)];
      noteBuilder(() => isPlainData(task.build(given, context)));
      return task.build(given, context);
    });
    const built = typeof made?.then === "function" ? await made : made;
    reply = ask({ op: "built", id, built, options: task.options, fixed: Boolean(task.fixed) });
  } catch (error) {
    if (task.local) {
      ask({ op: "built", id, error: describe(error) });
    } else {
      tell({ op: "unbuilt", id });
      unanswered.delete(id);
      reject(error);
    }
  }
  building.delete(id);
  if (reply.error || reply.build) handleReply({ id, ...reply });
}

function task(given, args = {}, options) {
  if (typeof given === "string" && !globalTaskRegistry.hasTask(given))
    return call("named", { taskId: given, args, options });
  let defined = typeof given === "string" ? globalTaskRegistry.getTask(given) : given;
  if (typeof given === "function") defined = { id: given.name || "task", build: given };
  else if (given?.kind && !given.build) defined = defineTask(given.id ?? given.name ?? given.kind, given);
  if (typeof defined?.build !== "function") {
    const got = given === undefined ? given : typeof given;
    return Promise.reject(new TypeError(`ctx.task needs a task from defineTask, but got ${got}.`));
  }
  // A definition that is written in the call is one of its arguments.
  const inline = defined.fixed && defined !== given && typeof given !== "string" ? defined.fixed : undefined;
  return call("task", { taskId: defined.id, args, options, inline }, defined);
}

/** Every branch runs to its end, and the first failure by position is thrown, so the order of posts cannot matter. */
async function all(branches, options) {
  const queue = [...branches];
  const outcomes = [];
  let next = 0;
  for (const branch of queue) if (branch instanceof Promise) branch.catch(() => {});
  async function work() {
    while (next < queue.length) {
      const index = next++;
      try {
        outcomes[index] = { value: await (typeof queue[index] === "function" ? queue[index]() : queue[index]) };
      } catch (error) {
        outcomes[index] = { error };
      }
    }
  }
  const limit = options?.executionStrategy === "sequential" ? 1 : options?.maxConcurrency;
  await Promise.all(Array.from({ length: Math.min(limit >= 1 ? limit : Infinity, queue.length) }, work));
  const failure = outcomes.find((outcome) => "error" in outcome);
  if (failure) throw failure.error;
  return outcomes.map(({ value }) => value);
}

function map(items, each, options) {
  const branches = [...items].map((item, index) => () => each(item, index));
  return all(branches, options);
}

function createContext(facts, halt) {
  const answers = new Map();
  return {
    ...facts,
    task,
    log,
    now,
    halt,
    parallel: { all, map },
    async breakpoint(payload, options) {
      const answer = await call("breakpoint", { args: payload, options });
      answers.set(typeof payload === "string" ? payload : (options?.breakpointId ?? payload?.breakpointId), answer);
      return answer;
    },
    getBreakpointData: (name) => answers.get(name),
    async sleepUntil(target, options) {
      await call("sleep", { args: target, options });
    },
    orchestratorTask: (payload, options) => call("orchestrator", { args: payload, options }),
    subprocess: (spec, options) => call("subprocess", { args: spec, options }),
    hook: (hookType, payload, options) => call("hook", { args: { hookType, payload }, options }),
    checkpoint: async (note) =>
      log("checkpoint", typeof note === "string" ? note : [note?.title, note?.message].filter(Boolean).join(": ")),
    onCleanup: (cleanup) => void cleanups.push(cleanup),
  };
}

module.exports = { building, cleanups, createContext, expectRecordedCalls, handleReply, unanswered };
