// Shows the page that the address names, and keeps the parts marked `data-live` up to date.

import { ask, isPage, viewer } from "./session.js";

const main = document.querySelector("main");
const offline = document.querySelector("#offline");
const asRendered = new WeakMap();
const DATE = { month: "short", day: "numeric" };
let visit = new AbortController();

export function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  for (const time of template.content.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const isToday = at.toDateString() === new Date().toDateString();
    time.title = time.textContent;
    time.textContent = `${isToday ? "" : at.toLocaleDateString([], DATE)} ${at.toLocaleTimeString()}`;
  }
  for (const part of liveParts(template.content)) asRendered.set(part, part.outerHTML);
  return template.content;
}

/** With `inPlace`, only the live parts change, so what was typed stays. */
export async function show({ inPlace = false } = {}) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  let hasShown = inPlace && liveParts(main).length > 0;
  let isAsked = true;
  main.ariaBusy = String(!hasShown);
  while (!signal.aborted && showAccount()) {
    const began = performance.now();
    const page = await fetched(signal);
    if (signal.aborted) return;
    if (page) {
      if (hasShown) update(page, isAsked);
      else replace(page);
      hasShown = true;
      isAsked = false;
      if (viewer() && liveParts(main).length === 0) return;
    }
    if (!viewer()) continue;
    if (page && main.querySelector("[data-unfinished]")) continue;
    // A page that is slow to make is asked for less often.
    await pause(Math.max(1000, 3 * (performance.now() - began)));
  }
}

async function fetched(signal) {
  try {
    const reply = await ask(location.hash.startsWith("#/") ? location.hash : "#/", { signal });
    const html = isPage(reply) ? await reply.text() : await failure(reply);
    offline.hidden = true;
    return parsed(html);
  } catch {
    offline.hidden = signal.aborted;
  }
}

async function failure(reply) {
  await reply.body.cancel();
  return `<h1>No page</h1><p>The service answered ${reply.status}. Its log may say why.</p>`;
}

function replace(page) {
  main.replaceChildren(page);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent.trim() ?? ""} · twolane`;
  main.querySelector("[autofocus]")?.focus({ preventScroll: true });
}

function update(page, isAsked) {
  const [present, fresh] = [liveParts(main), liveParts(page)];
  if (String(present.map((it) => it.id)) !== String(fresh.map((it) => it.id))) return replace(page);
  present.forEach((part, place) => {
    const hasChanged = asRendered.get(part) !== asRendered.get(fresh[place]);
    if (hasChanged && (isAsked || !isInUse(part))) part.replaceWith(fresh[place]);
  });
}

function isInUse(part) {
  const selection = getSelection();
  const isScrolledBack = [...part.querySelectorAll(".output")].some((it) => it.scrollTop < -20);
  return isScrolledBack || part.matches(":has(:focus-visible, :active, [aria-busy=true])") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
}

/** Returns whether anyone is signed in. */
function showAccount() {
  const name = viewer();
  const section = location.hash.match(/^#\/\w*/)?.[0] ?? "#/";
  for (const part of document.querySelectorAll("header nav, #account")) part.hidden = !name;
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.hash === section ? "page" : null;
  }
  document.querySelector("#viewer").textContent = name;
  if (!name) replace(document.querySelector("#sign-in").content.cloneNode(true));
  return Boolean(name);
}

function liveParts(root) {
  return [...root.querySelectorAll("[data-live]")];
}

/** No frame is drawn in a hidden tab, so that asks for nothing. */
function pause(ms) {
  return new Promise((resume) => setTimeout(() => requestAnimationFrame(resume), ms));
}
