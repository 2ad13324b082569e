// Requests to the service, with the token that says who is signed in.

const STORED_AS = "twolane.session";
const API = new URL("api/", import.meta.url);

export const viewer = () => localStorage.getItem(STORED_AS)?.split(".")[0];

export const signOut = () => localStorage.removeItem(STORED_AS);

export async function signIn(proof) {
  const reply = await fetch("sign-in", { method: "POST", body: JSON.stringify(proof) });
  const { token, error } = await reply.json();
  if (error) throw new Error(error);
  localStorage.setItem(STORED_AS, token);
}

/** Takes a link such as `#/jobs`. With `fields`, it asks for a change. */
export async function ask(link, { fields, signal } = {}) {
  // Anyone can write a link, and one with `..` must not lead to something that is not ours.
  let url = new URL(`./${link.slice(2)}`, API);
  if (!url.href.startsWith(API.href)) url = API;
  const reply = await fetch(url, {
    method: fields ? "POST" : "GET",
    body: fields && JSON.stringify(fields),
    headers: { authorization: `Bearer ${localStorage.getItem(STORED_AS)}` },
    signal,
  });
  if (reply.status === 401) signOut();
  return reply;
}

export const isPage = (reply) => reply.headers.get("content-type")?.startsWith("text/html");
