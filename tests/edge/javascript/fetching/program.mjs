// Runs at the edge and under Node. Its arguments are the URLs of two mock APIs.
import process from "node:process";

const [api, other] = process.argv.slice(2);
const show = (...values) =>
  console.log(
    JSON.stringify(values).replaceAll(api.slice(7), "api").replaceAll(other.slice(7), "other"),
  );
const failure = (error) => show(error.name, error.message, error.cause?.message, error.cause?.code);
const redirect = (to, status) => `${api}/redirect?${new URLSearchParams({ to, status })}`;

async function echo(...given) {
  const response = await fetch(...given);
  const { status, statusText, ok, url, redirected, type, headers } = response;
  show(status, statusText, ok, url, redirected, type, [...headers.keys()], await response.text());
}

const streamed = () => ReadableStream.from([Uint8Array.of(97), Uint8Array.of(98)]);

await echo(`${api}/echo?a=é b#fragment`);
await echo(new URL("/status?code=404", api), { method: "DELETE", cache: "no-store" });
await echo(api, { method: "HEAD" });
await echo(api, { method: "PUT", headers: { range: "bytes=0-1", "If-Match": "a", host: "b" } });
await echo(new Request(api, { method: "POST", body: "é", headers: { "User-Agent": "mé" } }));
await echo(api, {
  method: "POST",
  body: streamed(),
  duplex: "half",
  headers: { "content-length": 2 },
});

const headers = { authorization: "secret", cookie: "a=1", "x-kept": "1" };
for (const status of [301, 302, 303, 307, 308]) {
  await echo(redirect("/echo", status), { method: "POST", body: "sent", headers });
  await echo(redirect(other, status), { method: "PUT", body: "sent", headers });
}
await echo(redirect("/echo", 302), { redirect: "manual" });
await echo(redirect("/echo", 302), { redirect: "error" }).catch(failure);
for (const to of ["#again", "ftp://a", "http://", api.replace("//", "//u:p@")]) {
  await echo(redirect(to, 302)).catch(failure);
}
await echo("http://127.0.0.1:2").catch((error) => show(error.message, { ...error.cause }));

const compressed = await fetch(`${api}/bytes?n=1000000&gzip=1`);
const texts = await Promise.all([compressed.clone().text(), compressed.text()]);
show(compressed.headers.get("content-encoding"), texts.map((text) => text.length));

const dripping = (await fetch(`${api}/drip`)).body.getReader();
show([...(await dripping.read()).value]);
await fetch(`${api}/release`);
show([...(await dripping.read()).value], await dripping.read());

const controller = new AbortController();
const cut = (await fetch(`${api}/drip`, { signal: controller.signal })).body.getReader();
await cut.read();
setTimeout(() => controller.abort(), 10);
await cut.read().catch(failure);
await fetch(`${api}/wait?s=30`, { signal: AbortSignal.timeout(20) }).catch(failure);
for await (const _ of (await fetch(`${api}/drip`)).body) break;

const unread = await Promise.all(Array.from({ length: 70 }, () => fetch(`${api}/bytes?n=300000`)));
show((await unread[0].bytes()).length, (await unread[69].bytes()).length);
await Promise.all(unread.slice(1, -1).map((response) => response.body.cancel()));
