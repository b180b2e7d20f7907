import { InvalidArgumentError } from "commander";

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A bare number is refused: taken in the wrong unit, it would collect history that was meant to stay. */
export function durationMs(text: string): number {
  if (text === "0") return 0;
  const [, amount, unit] = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(text) ?? [];
  if (unit) return Number(amount) * unitMs[unit as keyof typeof unitMs];
  throw new InvalidArgumentError("It must be 0 or have a unit, as in 500ms, 30s, 10m, 2h or 7d.");
}

export function lifetimeMs(text: string): number {
  const ms = durationMs(text);
  if (ms > 0) return ms;
  throw new InvalidArgumentError("It must be above 0. Leave it out for cells that stay.");
}

export function delimiter(text: string): string {
  if (text === "tab" || text === "\\t") return "\t";
  if (/^[^"\r\n]$/u.test(text)) return text;
  throw new InvalidArgumentError('It must be one character, or "tab".');
}

/** Gives the name under which the Encoding Standard knows it. */
export function encodingName(text: string): string {
  try {
    return new TextDecoder(text).encoding;
  } catch {
    throw new InvalidArgumentError("It must name an encoding, such as windows-1252, utf-16, shift_jis or gb18030.");
  }
}

/** For an option that may be given several times. */
export function each(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}
