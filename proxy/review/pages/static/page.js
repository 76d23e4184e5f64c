// What the pages gain from a script: clocks, keys, live updates and the browser key. It never reads a call's values.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
const page = document.body.dataset;

// The browser key. Unlike a cookie, what is in localStorage never reaches a server on another port.

function browserKey() {
  try {
    localStorage.browserKey ??= crypto.getRandomValues(new Uint32Array(8)).join("-");
    return localStorage.browserKey;
  } catch {
    return ""; // storage is turned off
  }
}

let sentAt = -Infinity;
const sending = () => performance.now() - sentAt < 3000;

// A form on its way decides where this tab goes, as when it is the one that signs out.
const leaveFor = (address) => sending() || location.replace(address);

window.addEventListener("pageshow", (event) => event.persisted && (sentAt = -Infinity));
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  // A second press would be refused, and its refusal would hide that the first one counted.
  if (sending()) return event.preventDefault();
  sentAt = performance.now();
  form.elements.browser_key.value = browserKey();
  const shared = form.querySelector("[data-shares-note]");
  if (shared) shared.value = document.getElementById("note")?.value ?? "";
});
document.querySelector("form[data-at-once]")?.requestSubmit(); // the way back from the provider

// Clocks. They follow the store's time, which is what a packet expires by.

const skew = Date.parse(page.now) - Date.now();
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function timeLeft(seconds) {
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit} left`;
  }
  return seconds > 0 ? `${seconds} s left` : "expired";
}

function tick() {
  for (const clock of all("[data-countdown]")) {
    const seconds = Math.floor((Date.parse(clock.dateTime) - Date.now() - skew) / 1000);
    clock.textContent = timeLeft(seconds);
    clock.classList.toggle("soon", seconds < 300);
  }
}

function dress() {
  for (const time of all("[data-moment]")) time.textContent = moments.format(new Date(time.dateTime));
  tick();
}

// Keys. One key never decides anything: it arms a button, and Enter presses that.

let prefix = "";

function disarm() {
  all(".armed").forEach((button) => button.classList.remove("armed"));
}

function step(by) {
  const links = all(".row:not(.gone) a");
  const at = links.findIndex((link) => link.closest(".row").contains(document.activeElement));
  links[at < 0 ? 0 : at + by]?.focus();
}

function press(key) {
  if (key === "j" || key === "k") return step(key === "j" ? 1 : -1);
  if (key === "x") return document.activeElement.closest(".row")?.querySelector("input")?.click();
  const button = all("[data-arm]").find((each) => each.dataset.arm === key);
  if (!button) return all("[data-key]").find((each) => each.dataset.key === key && each.checkVisibility())?.click();
  ("withNote" in button.dataset ? button.form.elements.note : button).focus();
  button.classList.add("armed");
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && event.repeat && !target.matches("textarea")) return event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Escape") return target.blur();
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    const armed = document.querySelector(".armed");
    if (key === "Enter" && armed && !event.shiftKey) {
      event.preventDefault();
      armed.click();
    }
  } else if (/^[a-z*?]$/.test(key)) {
    event.preventDefault();
    if (key !== "g") press(prefix + key);
    prefix = key === "g" ? key : "";
  }
});
document.addEventListener("focusout", disarm);
document.addEventListener("pointerdown", disarm);

document.addEventListener("change", ({ target }) => {
  if (target.id === "tick-all") all("[name=packet]:enabled").forEach((box) => (box.checked = target.checked));
});

// Live parts. Each is replaced when the server's copy differs, and keeps what was typed, ticked or focused in it.

const contentOf = (part) => part.innerHTML.replace(/(data-countdown[^>]*>)[^<]*/g, "$1");
const drawn = new Map(all("[data-live]").map((part) => [part.id, contentOf(part)]));
let heldBack = false;
let pointerY = 0;

function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  const typed = all("input[id], textarea[id], select[id]", part);
  drawn.set(part.id, contentOf(fresh));
  all("[autofocus]", fresh).forEach((each) => (each.autofocus = false));
  part.replaceWith(fresh);
  for (const old of typed) {
    const kept = old.type === "checkbox" ? { checked: old.checked } : { value: old.value };
    Object.assign(byId(old.id) ?? {}, kept);
  }
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// While the pointer is on the queue, rows that have left stay in their place, and new ones come only below it.
function amend(fresh) {
  const place = (row) => `#${row.closest("section").id} #${row.id}`;
  for (const row of all("#queue .row")) {
    if (fresh.querySelector(place(row))) continue;
    row.classList.add("gone");
    all("input", row).forEach((box) => Object.assign(box, { checked: false, disabled: true }));
  }
  let unseen = false;
  for (const row of all(".row", fresh).filter((each) => !byId(each.id))) {
    const list = document.querySelector(`#${row.closest("section").id} .rows`);
    if (list?.getBoundingClientRect().bottom > pointerY) list.append(row.cloneNode(true));
    else unseen = true;
  }
  drawn.delete("queue");
  heldBack = true;
  byId("held-back").hidden = !unseen;
  dress();
}

function release() {
  heldBack = false;
  page.version = "";
  catchUp();
}

async function refresh() {
  const response = await fetch(location.href);
  if (response.redirected) return leaveFor(response.url);
  if (!response.ok) throw new Error(`the page answered ${response.status}`);
  const copy = new DOMParser().parseFromString(await response.text(), "text/html");
  // Someone else signed in from another tab, and this one must not go on under the old name.
  if (copy.querySelector(".who").textContent !== document.querySelector(".who").textContent) {
    return leaveFor(location.pathname);
  }
  if (document.querySelector("#queue section:hover")) return amend(copy.getElementById("queue"));
  for (const part of all("[data-live]")) {
    const fresh = copy.getElementById(part.id);
    const choosing = part.id === "filters" && part.contains(document.activeElement);
    if (fresh && contentOf(fresh) !== drawn.get(part.id) && !choosing) replace(part, fresh);
  }
  heldBack = false;
  byId("held-back").hidden = true;
  dress();
}

// News. One tab holds the lock and asks the proxy, since a browser has only six connections to it for all tabs.

const tabs = new BroadcastChannel("second-key");
let latest = page.version;
let refreshing = false;

async function catchUp() {
  if (refreshing || document.hidden || document.querySelector("#taken, #left-out")) return;
  refreshing = true;
  try {
    while (page.version !== latest) {
      const version = latest;
      await refresh();
      page.version = version;
    }
  } catch {
    // The next news tries again.
  } finally {
    refreshing = false;
  }
}

function hear(news) {
  byId("offline").hidden = !news.offline;
  if (news.offline) return;
  if (news.signedOut) return leaveFor(`/sign-in?next=${encodeURIComponent(location.pathname)}`);
  page.waiting = byId("waiting").textContent = news.waiting;
  byId("waiting").hidden = !news.waiting;
  document.title = document.title.replace(/^(\(\d+\) )?/, news.waiting ? `(${news.waiting}) ` : "");
  latest = news.version;
  catchUp();
}

function notify(waiting) {
  if (window.Notification?.permission !== "granted" || document.hasFocus()) return;
  // No summary: a notification shows on a locked screen.
  const body = waiting === 1 ? "A call waits for your decision." : `${waiting} calls wait for your decision.`;
  new Notification("Second Key", { body, tag: "second-key", renotify: true, icon: "/static/key.svg" }).onclick = () => {
    window.focus();
    if (location.pathname !== "/") window.open("/next");
  };
}

async function follow(waitOnServer) {
  for (let since = latest; ; ) {
    const news = await fetch(waitOnServer ? `/updates?since=${since}` : "/updates")
      .then((response) => (response.status === 401 ? { signedOut: true } : response.json()))
      .catch(() => ({ offline: true }));
    const arrived = news.waiting > Number(page.waiting);
    since = news.version ?? "";
    if (waitOnServer) tabs.postMessage(news);
    hear(news);
    if (arrived) Promise.resolve(news.waiting).then(notify); // apart, as some phones throw here
    await pause(waitOnServer && news.version ? 250 : 2000);
  }
}

if (page.version) {
  dress();
  setInterval(tick, 1000);
  tabs.onmessage = (message) => hear(message.data);
  document.addEventListener("visibilitychange", catchUp);
  document.addEventListener("pointermove", (event) => {
    pointerY = event.clientY;
    if (heldBack && !event.target.closest("#queue section, #held-back")) release();
  });
  document.documentElement.addEventListener("pointerleave", () => heldBack && release());
  byId("held-back").onclick = release;
  byId("notify").hidden = window.Notification?.permission !== "default";
  byId("notify").onclick = () => Notification.requestPermission().then(() => (byId("notify").hidden = true));
  // Locks need TLS or loopback. Without them each tab asks now and then, and holds no connection.
  if (navigator.locks) navigator.locks.request("second-key-updates", () => follow(true));
  else follow(false);
}
