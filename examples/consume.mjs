// A member of a group, with nothing but a NATS client: npm install @nats-io/transport-node
import process from "node:process";
import { connect } from "@nats-io/transport-node";

const { host, username, password } = new URL(process.env.NATS_URL);
const nats = await connect({ servers: host, user: username, pass: password });
const ask = (subject, body) => nats.request(subject, JSON.stringify(body), { timeout: 10_000 });

const labels = { agent: "greeter" };
const group = (await ask("twolane.groups.create", { name: "greetings", labels })).json();
await ask("twolane.jobs.greeting", { language: "js", code: "console.log('hello')", labels });

for (;;) {
  const message = await ask(group.subject, { wait_s: 2 });
  const result = message.json();
  if (result === null) break;
  if (result.fault) throw new Error(result.error.message);
  console.log(result.id, result.stdout.trim());
  await nats.request(message.reply, "+ACK");
}
await nats.close();
