/**
 * A result's text, for a caller who will keep the result itself. JSON leaves out what a Map, a Response or a private
 * field holds, so anything but plain data is refused.
 */
export function wholeText(result: unknown): string {
  return typeof result === "string" ? result : (JSON.stringify(result, refuseHidden) ?? "null");
}

function refuseHidden(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // `value` has been through `toJSON`, which may have left anything out.
  const hidden = hiddenIn(this[key]);
  if (!hidden) return value;
  throw new TypeError(
    `the guard cannot see into ${hidden}; pass text, or plain objects and arrays, such as \`await response.text()\` or \`[...map]\``,
  );
}

function hiddenIn(value: unknown): string | undefined {
  if (typeof value === "function" || typeof value === "symbol") return `a ${typeof value}`;
  if (typeof value !== "object" || value === null) return undefined;
  const kind = Object.getPrototypeOf(value);
  if (kind === URL.prototype) return undefined;
  if (![Object.prototype, null, Array.prototype, Date.prototype].includes(kind)) {
    return `a value of type ${value.constructor?.name}`;
  }
  const isWritten = (key: string | symbol) => {
    if (typeof key === "symbol" || kind === Date.prototype) return false;
    if (key === "toJSON" && typeof Reflect.get(value, key) === "function") return false;
    if (Array.isArray(value)) return key === "length" || /^\d+$/.test(key);
    return Object.prototype.propertyIsEnumerable.call(value, key);
  };
  const left = Reflect.ownKeys(value).find((key) => !isWritten(key));
  return left === undefined ? undefined : "an object with toJSON, or with a property that JSON leaves out";
}
