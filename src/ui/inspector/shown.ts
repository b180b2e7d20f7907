import { inspect } from "node:util";

/** As Node prints it, which tells a bigint, a date or bytes from a string. */
export function shown(value: unknown, maxLength: number): { value: string; isCut: boolean } {
  const text = inspect(value, { depth: null, maxStringLength: maxLength, maxArrayLength: maxLength });
  const isCut = text.length > maxLength;
  return { value: isCut ? `${text.slice(0, maxLength)}…` : text, isCut };
}
