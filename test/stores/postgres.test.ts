import { describe } from "vitest";
import { hasPostgres, startPostgres } from "../servers/postgres.js";
import { describeStore } from "../suite/index.js";

describe.runIf(hasPostgres())("postgres", () => describeStore("one server", () => startPostgres()));
