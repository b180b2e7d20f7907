import { join } from "node:path";
import type { Comparison } from "./comparisons.js";
import { Contender, type Settings } from "./contender.js";
import { sharesOf } from "./profile.js";
import { type Result, resultOf } from "./result.js";

/** V8 takes several seconds to compile a client, on the cores that it shares with the servers and the other clients. */
const warmUp = { rounds: 5, leastSeconds: 3 };

/** Runs both sides in alternating rounds, once each has warmed up. */
export async function compare(comparison: Comparison, settings: Settings): Promise<Result> {
  const { name, stretch = 1 } = comparison;
  const seconds = settings.seconds * stretch;
  const ours = await Contender.start(comparison.ours, comparison, settings);
  const against = comparison.against && (await Contender.start(comparison.against, comparison, settings));
  const sides = against ? [ours, against] : [ours];
  for (const side of sides) await side.load();
  for (const side of sides) await side.run(Math.max(warmUp.rounds * settings.seconds, warmUp.leastSeconds));
  for (let round = 0; round < settings.rounds; round++) {
    // Taking turns to go first cancels a drift of the machine.
    for (const side of round % 2 ? sides.toReversed() : sides) side.rounds.push(await side.run(seconds));
  }
  const path = join(settings.buildFolder, "..", `${name}.cpuprofile`);
  if (settings.profile) await ours.profile(seconds * 2, path);
  const result = {
    ...(await resultOf(comparison, ours, against)),
    shares: settings.profile ? sharesOf(path) : undefined,
  };
  for (const side of sides) await side.stop();
  return result;
}
