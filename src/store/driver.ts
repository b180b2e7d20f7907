import type * as Dynamodb from "@aws-sdk/client-dynamodb";
import type * as Bigtable from "@google-cloud/bigtable";
import type * as Mongodb from "mongodb";
import type Pg from "pg";
import type * as Redis from "redis";
import { invalid, messageOf, PercolatorError } from "../base/errors.js";
import { requireInstalled } from "./installed.js";

/**
 * Any version of a driver installs beside us, so it is checked when its store opens. A later major version is
 * refused, since it may resend or reorder requests in ways that no test has seen.
 */
export const driverVersions = {
  redis: { oldest: [6, 0], newestMajor: 6 },
  mongodb: { oldest: [6, 16], newestMajor: 8 },
  pg: { oldest: [8, 11], newestMajor: 8 },
  "@google-cloud/bigtable": { oldest: [6, 5], newestMajor: 7 },
  "@aws-sdk/client-dynamodb": { oldest: [3, 705], newestMajor: 3 },
} as const;

export type DriverName = keyof typeof driverVersions;

export function checkDriver(name: DriverName): void {
  const version = installedVersion(name);
  if (version === undefined || isAccepted(name, version)) return;
  throw invalid(`This store cannot use version ${version} of the package "${name}". ${installHint(name)}`);
}

function isAccepted(name: DriverName, version: string): boolean {
  const { oldest, newestMajor } = driverVersions[name];
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return major <= newestMajor && (major === oldest[0] ? minor >= oldest[1] : major > oldest[0]);
}

/** There is none if the driver is missing, or is inside a bundle. */
function installedVersion(name: DriverName): string | undefined {
  try {
    return requireInstalled()(`${name}/package.json`).version;
  } catch {
    return undefined;
  }
}

function installHint(name: DriverName): string {
  const { oldest, newestMajor } = driverVersions[name];
  return `Install one that it can use with: npm install ${name}@"${oldest.join(".")} - ${newestMajor}"`;
}

function unloadable(name: DriverName, cause: unknown): PercolatorError {
  const fault = `This store cannot load the package "${name}" (${messageOf(cause).split("\n")[0]})`;
  const message = `${fault}. If a bundle holds it, mark it as external. ${installHint(name)}`;
  return new PercolatorError("INVALID_ARGUMENT", message, { cause });
}

/** Once a package has failed to load, webpack gives it as an empty module. */
function exporting<Module>(name: keyof Module & string, module: Module): Module {
  if (module[name] === undefined) throw new Error(`found no ${name} in it`);
  return module;
}

// Bundlers let a package be missing only where its `import` stands in a `try` of the same function.

export async function loadRedis(): Promise<typeof Redis> {
  checkDriver("redis");
  try {
    return exporting("createClient", await import("redis"));
  } catch (error) {
    throw unloadable("redis", error);
  }
}

export async function loadMongodb(): Promise<typeof Mongodb> {
  checkDriver("mongodb");
  try {
    return exporting("MongoClient", await import("mongodb"));
  } catch (error) {
    throw unloadable("mongodb", error);
  }
}

export async function loadPg(): Promise<typeof Pg> {
  checkDriver("pg");
  try {
    return exporting("Pool", exporting("default", await import("pg")).default);
  } catch (error) {
    throw unloadable("pg", error);
  }
}

export async function loadBigtable(): Promise<typeof Bigtable> {
  checkDriver("@google-cloud/bigtable");
  try {
    return exporting("Bigtable", await import("@google-cloud/bigtable"));
  } catch (error) {
    throw unloadable("@google-cloud/bigtable", error);
  }
}

export async function loadDynamodb(): Promise<typeof Dynamodb> {
  checkDriver("@aws-sdk/client-dynamodb");
  try {
    return exporting("DynamoDBClient", await import("@aws-sdk/client-dynamodb"));
  } catch (error) {
    throw unloadable("@aws-sdk/client-dynamodb", error);
  }
}
