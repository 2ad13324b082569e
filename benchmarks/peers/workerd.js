// Runs each request's body as a module, in an isolate that no request has used.
export default {
  async fetch(request, env) {
    const main = `
      let output = "";
      const console = { log: (text) => (output += text + "\\n") };
      ${await request.text()};
      export default { fetch: () => new Response(output) };`;
    const worker = env.loader.get(crypto.randomUUID(), () => ({
      compatibilityDate: "2025-06-01",
      mainModule: "main.js",
      modules: { "main.js": main },
      globalOutbound: null,
    }));
    return worker.getEntrypoint().fetch("http://job/");
  },
};
