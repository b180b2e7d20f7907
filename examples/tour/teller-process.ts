import { once } from "node:events";
import { open } from "percolator-kv";
import { type Bank, transferForever } from "./bank.js";
import { tourOptions } from "./stage.js";

// The tour is gone, so nobody is left to kill us.
process.on("disconnect", () => process.exit(1));
// The target comes by message, since arguments would show its password to every user of the machine.
const [{ target, cwd, bank }] = (await once(process, "message")) as [{ target: string; cwd: string; bank: Bank }];
process.chdir(cwd);
try {
  await transferForever(await open(target, tourOptions(target)), bank, (id) => process.send?.(id, () => {}));
} catch (error) {
  console.error(`A teller failed: ${(error as Error).message}`);
  process.exit(1);
}
