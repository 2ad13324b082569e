// A script, run after the image is baked. It names the globals on which `setTrap` has put a trap.
{
  const trapOn = (name) => Object.getOwnPropertyDescriptor(globalThis, name).get;
  const isTrap = (name) => trapOn(name) && String(trapOn(name)) === String(trapOn("Intl"));
  Object.getOwnPropertyNames(globalThis).filter(isTrap).join(" ");
}
