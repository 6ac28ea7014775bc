// The server renders every page. This script keeps the page current, and sends the answers.

const REFRESH_MS = 30_000; // Relative times and groups change without any event.
const GROWING_REFRESH_MS = 2_000; // A log grows without any event, too.
const HIDDEN_REFRESH_MS = 5_000;
const INDEXING_REFRESH_MS = 500;
const RECONNECT_MS = 1_000;
const main = document.getElementById("main");

// Signing in

function keepToken() {
  const address = new URL(location);
  const given = address.searchParams.get("token");
  const isSignedOut = "signedOut" in main.dataset;
  if (given !== null) {
    if (!isSignedOut) localStorage.setItem("token", given);
    address.searchParams.delete("token");
    history.replaceState(null, "", address);
  } else if (isSignedOut && localStorage.getItem("token")) {
    // A link from another site comes without the cookie.
    address.searchParams.set("token", localStorage.getItem("token"));
    location.replace(address);
  }
  return !isSignedOut;
}

// Updating the page in place. Nodes that stay keep their scroll, focus, open folds and typed text.

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wantedIds = new Set([...fresh.children].map((child) => child.id));
  const byId = new Map();
  for (const child of [...old.children].filter((child) => child.id)) {
    if (wantedIds.has(child.id)) byId.set(child.id, child);
    else child.remove();
  }
  let cursor = old.firstChild;
  const dropCursor = () => {
    const dropped = cursor;
    cursor = cursor.nextSibling;
    dropped.remove();
  };
  for (const child of [...fresh.childNodes]) {
    let match = byId.get(child.id);
    if (match) while (cursor && !cursor.id) dropCursor();
    else if (cursor && !child.id && !cursor.id && cursor.nodeName === child.nodeName) match = cursor;
    if (match && match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match ?? child, cursor);
    if (match) morph(match, child);
  }
  while (cursor) dropCursor();
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = page.title;
  morph(document.getElementById("sections"), page.getElementById("sections"));
  morph(main, page.getElementById("main"));
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  restoreDrafts();
}

let isRefreshing = false;
let isWantedAgain = false;
let timer;

async function refresh() {
  isWantedAgain = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isWantedAgain) {
    isWantedAgain = false;
    const address = location.href;
    try {
      const response = await fetch(address, { headers: { Accept: "text/html" } });
      const html = await response.text();
      if (response.status === 401) showConnection("restarted");
      else if (address === location.href) show(html);
    } catch {
      showConnection("lost");
    }
  }
  isRefreshing = false;
  scheduleRefresh();
}

function scheduleRefresh() {
  clearTimeout(timer);
  if (document.getElementById("indexing")) timer = setTimeout(refresh, INDEXING_REFRESH_MS);
  if (!main.dataset.watches) return;
  const whileVisible = main.querySelector("[data-grows]") ? GROWING_REFRESH_MS : REFRESH_MS;
  timer = setTimeout(refresh, document.hidden ? HIDDEN_REFRESH_MS : whileVisible);
}

// The stream, which only names the runs that changed

const LOSSES = {
  lost: "The connection to the observer is lost, so this page may be out of date. Trying again.",
  restarted: "The observer was started anew. Open the link that it printed, and this page will go on.",
};
let stream;
let reconnection;

function showConnection(state) {
  const light = document.getElementById("connection");
  const banner = document.getElementById("lost");
  if (state === "lost" && light.className === "restarted") return;
  light.className = state;
  light.textContent = state === "live" ? "Live" : "Offline";
  banner.textContent = LOSSES[state] ?? "";
  banner.hidden = state === "live";
}

function connect() {
  stream?.close();
  clearTimeout(reconnection);
  scheduleRefresh();
  // A browser allows only six connections to one server, so a hidden tab polls.
  if (document.hidden || !main.dataset.watches) return;
  stream = new EventSource("/api/stream");
  stream.onopen = () => {
    showConnection("live");
    refresh();
  };
  stream.onerror = () => {
    const wasRefused = stream.readyState === EventSource.CLOSED;
    stream.close();
    showConnection("lost");
    if (wasRefused) refresh();
    reconnection = setTimeout(connect, RECONNECT_MS);
  };
  stream.addEventListener("run", (event) => {
    const { key } = JSON.parse(event.data);
    const watched = main.dataset.watches;
    // Another run matters here only if it changes the count of open questions, which can wait a moment.
    if (watched === "*" || JSON.parse(watched) === key) refresh();
    else refreshSoon();
  });
}

let soon;

function refreshSoon() {
  soon ??= setTimeout(() => {
    soon = undefined;
    refresh();
  }, HIDDEN_REFRESH_MS);
}

// Answers

function restoreDrafts() {
  for (const box of main.querySelectorAll("textarea")) box.value ||= sessionStorage.getItem(box.id) ?? "";
}

let toastTimer;

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), 10_000);
}

const sending = new WeakSet();

async function sendAnswer(form, approved) {
  if (sending.has(form) || !form.reportValidity()) return;
  const fields = new FormData(form);
  const chosen = (name) => (fields.get(name) ? JSON.parse(fields.get(name)) : undefined);
  // Most processes read only `response`, so an option without a comment goes there as well.
  const response = fields.get("response").trim() || chosen("option");
  const refusal = form.querySelector(".refusal");
  refusal.textContent = "";
  sending.add(form);
  try {
    const reply = await fetch(form.dataset.post, {
      method: "POST",
      headers: { Authorization: `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json" },
      body: JSON.stringify({ approved, response, option: chosen("option"), respondedBy: chosen("respondedBy") }),
    });
    const result = await reply.json();
    if (reply.ok) answered(form, approved, result);
    else if (reply.status === 409) toast((refusal.textContent = `Your answer was not stored. ${result.message}`));
    else refusal.textContent = `${result.message} ${result.hint}`;
  } catch {
    refusal.textContent = "The observer did not reply, so the answer may not have been stored. Your text is kept.";
  }
  sending.delete(form);
  refresh();
}

function answered(form, approved, result) {
  const afterwards = form.querySelector(".afterwards").textContent;
  if (result.status === "pending") toast(`Your vote is stored. Waiting for ${result.waitingFor.join(", ")}.`);
  else toast(`${approved ? "Approved" : "Rejected"}. ${afterwards}`);
  sessionStorage.removeItem(form.querySelector("textarea").id);
  form.reset();
  // A second press of the same key must not reach the next question.
  main.focus({ preventScroll: true });
}

// Filters, which live in the address

function applyFilters(form) {
  const address = new URL(location);
  const fields = new FormData(form);
  for (const { name } of form.elements) {
    if (fields.get(name)) address.searchParams.set(name, fields.get(name));
    else address.searchParams.delete(name);
  }
  address.searchParams.delete("page");
  history.replaceState(null, "", address);
  refresh();
}

async function followInPlace(link) {
  history.pushState(null, "", link.href);
  const section = link.closest("#pager")?.parentElement;
  await refresh();
  section?.scrollIntoView();
}

async function copy(button) {
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  toast("Copied.");
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-approved], [data-copy], a[data-in-place][href]");
  if (!target) return;
  if (target.matches("[data-copy]")) {
    copy(target);
  } else if (target.matches("[data-approved]")) {
    // The second half of a double click could land on the question that has moved up.
    if (event.detail < 2) sendAnswer(target.form, target.dataset.approved === "true");
  } else if (!(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    followInPlace(target);
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.matches("textarea")) sessionStorage.setItem(target.id, target.value);
  else if (target.closest("#filters")) applyFilters(target.form);
});

document.addEventListener("submit", (event) => event.preventDefault());

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

if (keepToken()) {
  restoreDrafts();
  connect();
  document.addEventListener("visibilitychange", connect);
  window.addEventListener("popstate", async () => {
    await refresh();
    document.getElementById("filters")?.reset();
  });
}
