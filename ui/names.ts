/** Cyrillic and Greek letters that are drawn like Latin ones. */
const twins = /[асеорхуіјѕԁһԛԝАВСЕНІЈКМОРЅТХУΑΒΕΖΗΙΚΜΝΟΡΤΥΧονι]/gu;
const unseen = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u;

/** A name as it is or, if it could be taken for another, in quotes and with the doubtful characters spelt out. */
export function visible(name: string): string {
  const rest = name.replace(twins, "");
  const passesForLatin = /\p{Script=Latin}/u.test(rest) || !/\p{L}/u.test(rest);
  const isComposed = name === name.normalize();
  const isDoubtful = (char: string): boolean =>
    unseen.test(char) ||
    char !== char.normalize("NFKC") ||
    /\p{Pd}/u.test(char) ||
    (!isComposed && /[\p{M}\p{Script=Hangul}]/u.test(char)) ||
    (passesForLatin && char.search(twins) === 0);
  const spelt = (text: string): string =>
    text.replace(/[^ -~]/gu, (char) => (isDoubtful(char) ? `\\u{${char.codePointAt(0)?.toString(16)}}` : char));
  return spelt(name) === name && !/^$|^[ "]| $| {2}/.test(name) ? name : spelt(JSON.stringify(name));
}
