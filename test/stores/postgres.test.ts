import { hasPostgres, startPostgres } from "../servers/postgres.js";
import { describeStore } from "../suite/index.js";

if (hasPostgres()) describeStore("PostgreSQL", () => startPostgres());
