// What links and forms do.

import { parsed, show } from "./pages.js";
import { ask, isPage, signIn, signOut } from "./session.js";

const notice = document.querySelector("#notice");
let fading;

function tell(text, isError = false) {
  notice.textContent = text;
  notice.classList.toggle("error", isError);
  clearTimeout(fading);
  fading = setTimeout(() => (notice.textContent = ""), isError ? 20_000 : 5000);
}

function go(link) {
  if (link && link !== location.hash) location.hash = link;
  else show({ inPlace: true });
}

async function arrive() {
  const [, link] = location.hash.match(/^#sign-in=(.*)/) ?? [];
  if (link) {
    history.replaceState(null, "", "#/");
    await signIn({ link }).catch((error) => tell(error.message, true));
  }
  scrollTo(0, 0);
  show();
}

async function submit(form, fields) {
  const link = form.getAttribute("action");
  if (form.id === "credentials") {
    await signIn(fields);
    tell("");
    return go();
  }
  if (form.hasAttribute("data-download")) return save(link, form.dataset.download);
  if (form.getAttribute("method") !== "post") {
    // What was not typed is exact: a file's name may end in a space.
    const tidy = (name, value) => form.elements[name].type === "hidden" ? value : value.trim();
    const given = Object.entries(fields).map(([name, value]) => [name, tidy(name, value)]);
    return go(`${link}?${new URLSearchParams(given.filter(([, value]) => value))}`);
  }
  const reply = await ask(link, { fields });
  if (form.dataset.appendTo && isPage(reply)) {
    document.getElementById(form.dataset.appendTo)?.append(parsed(await reply.text()));
    return form.reset();
  }
  const answer = await reply.json().catch(() => ({ error: "The service failed. See its log." }));
  tell(answer.error ?? answer.notice, !reply.ok);
  if (reply.ok || reply.status === 401) go(answer.go);
}

async function save(link, name) {
  const reply = await ask(link);
  if (!reply.ok) throw new Error("The file could not be read. Load the page again to see why.");
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  try {
    await submit(form, Object.fromEntries(new FormData(form)));
  } catch (error) {
    tell(error instanceof TypeError ? "The service does not answer." : error.message, true);
  } finally {
    form.ariaBusy = "false";
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form.filters select")) target.form.requestSubmit();
});

document.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) {
    target.form.requestSubmit();
  }
});

document.querySelector("#sign-out").addEventListener("click", () => {
  signOut();
  show();
});
notice.addEventListener("click", () => tell(""));
addEventListener("hashchange", arrive);
arrive();
