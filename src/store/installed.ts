import module from "node:module";

/** A `require` that finds what is installed beside us at run time, and that bundlers do not follow. */
export function requireInstalled(): NodeJS.Require {
  // They know a plain call of `createRequire`. A CommonJS bundle has no `import.meta`.
  return module.createRequire.call(undefined, import.meta.url ?? __filename);
}
