// Loads a process with no package.json and no installed SDK. Node's loader hooks would start a second thread.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const vm = require("node:vm");
const sdk = require("./sdk.cjs");
const { noteImport, unseal } = require("./sealed.cjs");
const { patchBuiltin } = require("./steady.cjs");

const THE_RUN = "the run";
const isSdk = (specifier) => /^@a5c-ai\/babysitter-sdk(\/|$)/.test(specifier);
const loaded = new Map();
let linking = Promise.resolve();

const nodeLoad = Module._load;
Module._load = function (specifier, parent, ...rest) {
  if (isSdk(specifier)) return sdk;
  if (!parent?.filename?.startsWith(__dirname)) noteImport(specifier);
  const exports = nodeLoad.call(this, specifier, parent, ...rest);
  return Module.isBuiltin(specifier) ? patchBuiltin(specifier, exports) : exports;
};

function wrap(exports, identifier) {
  const names = Object.keys(exports);
  const fill = () => names.forEach((name) => wrapped.setExport(name, exports[name]));
  const wrapped = new vm.SyntheticModule(names, fill, { identifier });
  return wrapped;
}

const wrapCommonJs = (exports, identifier) => wrap({ ...exports, default: exports }, identifier);

function isCommonJs(source, file) {
  if (file.endsWith(".cjs") || file.endsWith(".mjs")) return file.endsWith(".cjs");
  try {
    return Boolean(vm.compileFunction(source, ["module", "exports", "require"]));
  } catch {
    return false;
  }
}

function compile(file) {
  const identifier = pathToFileURL(file).href;
  const source = fs.readFileSync(file, "utf8").replace(/^\uFEFF/, "");
  if (file.endsWith(".json")) return wrap({ default: JSON.parse(source) }, identifier);
  if (isCommonJs(source, file)) {
    const common = Object.assign(new Module(file), {
      filename: file,
      paths: Module._nodeModulePaths(path.dirname(file)),
    });
    common._compile(source, file);
    return wrapCommonJs(common.exports, identifier);
  }
  const resolve = (specifier) => new URL(specifier, identifier).href;
  try {
    return new vm.SourceTextModule(source, {
      identifier,
      initializeImportMeta: (meta) =>
        Object.assign(meta, { url: identifier, filename: file, dirname: path.dirname(file), resolve }),
      async importModuleDynamically(specifier, importer) {
        unseal(); // The process may catch a failure, and the file may be there next time.
        return evaluated(await find(specifier, importer));
      },
    });
  } catch (error) {
    throw new SyntaxError(`${error.message} (${file}${lineOfSyntaxError(source)})`);
  }
}

/** Asks `node --check`, since the error itself does not give the line. */
function lineOfSyntaxError(input) {
  const check = require("node:child_process").spawnSync(process.execPath, ["--input-type=module", "--check"], {
    input,
  });
  return /^\[stdin\](:\d+)/m.exec(check.stderr)?.[1] ?? "";
}

function cached(key, make) {
  if (!loaded.has(key)) loaded.set(key, make());
  return loaded.get(key);
}

function loadFile(url, importer) {
  const given = fileURLToPath(url);
  const file = ["", ".js", "/index.js"]
    .map((ending) => given + ending)
    .find((candidate) => fs.statSync(candidate, { throwIfNoEntry: false })?.isFile());
  if (!file)
    throw Object.assign(new Error(`Cannot find ${given}, which ${importer} imports.`), {
      code: "ERR_MODULE_NOT_FOUND",
    });
  const real = fs.realpathSync.native(file);
  // The engine notices neither a change in a package, nor that an imported link has come to lead elsewhere.
  if (/node_modules/.test(real) || (real !== file && importer !== THE_RUN)) unseal();
  return cached(real, () => compile(real));
}

async function find(specifier, { identifier }) {
  if (isSdk(specifier)) return cached("sdk", () => wrapCommonJs(sdk, specifier));
  if (path.isAbsolute(specifier)) return loadFile(pathToFileURL(specifier), fileURLToPath(identifier));
  if (/^(\.\.?\/|file:)/.test(specifier)) return loadFile(new URL(specifier, identifier), fileURLToPath(identifier));
  noteImport(specifier);
  if (Module.isBuiltin(specifier)) return cached(specifier, () => wrapCommonJs(require(specifier), specifier));
  const { importPackage } = await import("./packages.mjs");
  return wrap(await importPackage(specifier, identifier), specifier);
}

async function evaluated(module, beforehand) {
  // Two graphs that share a module cannot be linked at once.
  const linked = linking.then(() => module.status === "unlinked" && module.link(find));
  linking = linked.catch(() => {});
  await linked;
  beforehand?.(module.namespace);
  if (module.status !== "evaluating") await module.evaluate();
  return module;
}

const nodeProcessFallback = new Proxy(Function.prototype, {
  get(target, name) {
    if (name in target) return target[name];
    return typeof process[name] === "function" ? process[name].bind(process) : process[name];
  },
});

/** Makes `process.cwd()` and the like work in a file whose own `process` function hides Node's. */
function exposeNodeProcess(namespace) {
  try {
    Object.setPrototypeOf(namespace.process, nodeProcessFallback);
  } catch {
    // The module has no such function, or has not defined it yet.
  }
}

/** Finds the named export, else `process`, else the default one. */
async function loadProcess(file, name) {
  const { namespace } = await evaluated(loadFile(pathToFileURL(file), THE_RUN), exposeNodeProcess);
  for (const module of loaded.values()) if (module.status === "evaluated") exposeNodeProcess(module.namespace);
  const choices = [
    [name, namespace[name]],
    ["process", namespace.process],
    ["default", namespace.default],
    ["default", namespace.default?.process],
  ];
  const found = choices.find(([, value]) => typeof value === "function");
  if (!found) throw new Error(`It exports no function named ${name ?? "process"}.`);
  return found;
}

let reported = 0;

/** Lists the process's own files, or nothing if it has loaded no more since the last call. */
function newFiles() {
  const files = [...loaded.keys(), ...Object.keys(require.cache)];
  if (reported === files.length) return undefined;
  reported = files.length;
  return files.filter((file) => path.isAbsolute(file) && !file.startsWith(__dirname) && !/node_modules/.test(file));
}

module.exports = { loadProcess, newFiles };
