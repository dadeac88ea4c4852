/** In plain JavaScript a misspelt option would be dropped, and with it a session or a restriction. */
export function refuseUnknown<T extends object>(what: string, options: T, known: readonly (keyof T & string)[]): void {
  if (typeof options !== "object" || options === null) throw new TypeError(`${what} takes an object of options`);
  const unknown = Object.keys(options).find((key) => !(known as readonly string[]).includes(key));
  if (unknown !== undefined) {
    throw new TypeError(`${what} has no option ${JSON.stringify(unknown)}; its options are ${known.join(", ")}`);
  }
}
