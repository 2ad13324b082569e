// A script, run once when the engine is built. It loads the modules beside it.
{
  const { native } = globalThis;
  const [PERFORM, PRINT, EVALUATE, RUN_MICROTASKS, SET_HOOK] = [0, 1, 4, 5, 6];
  const [RESOLVE, LOAD, AS_MODULE] = [1, 2, 1];
  const complain = (error) => native(PRINT, 2, `${error}\n${error.stack}`.padEnd(1 << 15));

  const sources = native(PERFORM, "sources", "");
  sources["./surface.js"] = `export default ${sources.surface}`;
  native(SET_HOOK, RESOLVE, (_importer, name) => name);
  native(SET_HOOK, LOAD, (name) => sources[name]);
  try {
    native(EVALUATE, 'import "./main.js"', "./boot.js", AS_MODULE).catch(complain);
    native(RUN_MICROTASKS, 0, 0);
  } catch (error) {
    complain(error);
  }
}
