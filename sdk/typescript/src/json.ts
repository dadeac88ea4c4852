/** Arguments as the guard reads them. Plain JSON would hide what a Set or a Map holds. */
export function argumentsJson(value: unknown): string {
  return JSON.stringify(value, visible) ?? "";
}

function visible(_key: string, value: unknown): unknown {
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  return typeof value === "bigint" ? value.toString() : value;
}

/** The reduced arguments. Those that the guard left alone keep their own values, so a Date stays a Date. */
export function reduce<A>(own: A, reducedJson: string): A {
  const reduced: unknown = JSON.parse(reducedJson);
  if (!isRecord(own) || !isRecord(reduced)) return reduced as A;
  const kept = (key: string, value: unknown) => (argumentsJson(own[key]) === JSON.stringify(value) ? own[key] : value);
  return Object.fromEntries(Object.entries(reduced).map(([key, value]) => [key, kept(key, value)])) as A;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A result as the model reads it. */
export function resultText(result: unknown): string {
  return typeof result === "string" ? result : (JSON.stringify(result) ?? "null");
}

/** The replacement for `result`: data of the same shape, or else a plain notice. */
export function replaced<R>(result: R, replacement: string): R | string {
  if (typeof result === "string") return replacement;
  try {
    return JSON.parse(replacement) as R;
  } catch {
    return replacement;
  }
}
