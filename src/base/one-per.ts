/** Gives each key one of something, made when it is first needed and kept for as long as the key is. */
export function onePer<Key extends object, T, Given = void>(
  make: (key: Key, given: Given) => T,
): (key: Key, given: Given) => T {
  const made = new WeakMap<Key, T>();
  return (key, given) => made.get(key) ?? (made.set(key, make(key, given)).get(key) as T);
}
