// A script, run once when the engine is built. It loads the modules beside it.
{
  const { native } = globalThis;
  const [PERFORM, PRINT, EVALUATE, RUN_MICROTASKS, SET_HOOK, FILL_HOLES] = [0, 1, 4, 5, 6, 10];
  const [RESOLVE, LOAD, AS_MODULE] = [1, 2, 1];
  const complain = (error) => native(PRINT, 2, `${error}\n${error.stack}`.padEnd(1 << 15));

  const sources = native(PERFORM, "sources", "");
  sources["./surface.js"] = `export default ${sources.surface}`;
  sources.last = ";";
  native(SET_HOOK, RESOLVE, (_importer, name) => name);
  native(SET_HOOK, LOAD, (name) => {
    // The parser has left the heap in pieces, and the modules' objects are made next.
    if (name === "last") native(FILL_HOLES, 0, 0);
    return sources[name];
  });
  try {
    native(EVALUATE, 'import "./main.js"; import "last"', "./boot.js", AS_MODULE).catch(complain);
    native(RUN_MICROTASKS, 0, 0);
  } catch (error) {
    complain(error);
  }
}
