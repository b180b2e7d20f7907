/** Escapes what a terminal would obey or reorder. JSON stays valid, and means the same. */
export function printable(text: string): string {
  const unicodeEscape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, unicodeEscape);
}
