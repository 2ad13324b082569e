// Built-in functions as they were before any program could replace them.
export const { apply, ownKeys } = Reflect;
export const { parse, stringify } = JSON;
export const { toWellFormed } = String.prototype;
