import { memoryStore, observer, open, table } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import type { DashboardOptions } from "percolator-kv/ui";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findProgram, hasProgram } from "../servers/programs.js";
import { testDashboard } from "./dashboard.js";

const patience = { timeout: 30_000, interval: 150 };
const phone = { width: 360, height: 740 };
const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((name) => `--disable-${name}`);

describe.skipIf(!hasProgram("chromium", "apt-get install chromium"))("in Chromium", () => {
  let browser: Browser;
  beforeAll(async () => {
    await import("../../scripts/build-ui.js");
    browser = await chromium.launch({ executablePath: findProgram("chromium"), args: [...quiet, "--no-first-run"] });
  });
  afterAll(() => browser?.close());

  /** `faults` gathers script errors, breaches of the content policy, and requests to anywhere else. */
  async function visit(view: string, options?: DashboardOptions) {
    const dashboard = await testDashboard(options);
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, reducedMotion: "reduce" });
    onTestFinished(() => page.close());
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(dashboard.url) || faults.push(request.url()));
    const response = await page.goto(`${dashboard.url}#${view}`);
    const shows = (selector: string, text: string | RegExp) =>
      expect.poll(() => page.locator(selector).innerText(), patience).toMatch(text);
    return { ...dashboard, page, faults, shows, headers: response?.headers() };
  }

  async function tabTo(page: Page, name: string) {
    for (let presses = 0; presses < 40; presses++) {
      await page.keyboard.press("Tab");
      const focused = await page.evaluate(
        () => document.activeElement?.ariaLabel ?? document.activeElement?.textContent,
      );
      if (focused === name) return;
    }
    throw new Error(`Tab does not reach ${name}`);
  }

  async function expectInView(page: Page, selector: string) {
    const { y = -1, height = 0 } = (await page.locator(selector).boundingBox()) ?? {};
    expect([y >= 0, y + height <= phone.height]).toEqual([true, true]);
  }

  async function expectToFitPhone(page: Page) {
    await page.setViewportSize(phone);
    await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth), patience).toBe(360);
    await page.setViewportSize({ width: 1366, height: 768 });
  }

  test("the live view and the comparison show real figures, and obey the keyboard", async () => {
    const { page, faults, shows, get, post, close } = await visit("live");
    // The banks take what processor time their store lets them.
    await post("settings?delayMs=25&contentionPercent=40");
    await shows("#demo-intro", "each payment a transaction");
    await shows("#transaction-lane", /Wait\D+[1-9].*Begin.*Read.*Prewrite.*Commit point\D+[1-9].*Secondaries/s);
    await shows("#observer-lane", /Notify.*Backlog.*branch-totals\s+Runs when accounts changes\s+[1-9]/s);
    await shows("#curves", /commits [1-9].*median [1-9].*Conflicts.*Recovered locks.*Observer backlog/s);
    await tabTo(page, "Clients");
    await page.keyboard.press("ArrowLeft");
    await expect.poll(async () => (await get("workload")).settings.clients, patience).toBe(7);
    await tabTo(page, "Kill a client");
    await page.keyboard.press("Enter");
    await shows("#kills", /1 client killed: 1 rolled forward.*after its commit point.*already decided/s);
    await shows("#audit", "100,000 none lost");
    await expectToFitPhone(page);

    await tabTo(page, "Comparison");
    await page.keyboard.press("Enter");
    await shows(
      "#modes",
      /No transactions.*\d (lost|made up).*Two-phase.*Async.*Pessimistic.*Serializable.*One-phase.*Group commit.*none lost.*Most retries/s,
    );
    await shows("#comparison-sliders", /Clients\s+7/);
    await expectToFitPhone(page);
    expect(faults).toEqual([]);
    await close();
    await shows("#problem", /^Stale since.*does not answer/);
    await page.locator("#comparison-sliders").getByLabel("Clients").press("ArrowLeft");
    await shows("#comparison-sliders", /Clients\s+7\s+Payments/);
    expect(await page.locator("#comparison-sliders").getByLabel("Clients").inputValue()).toBe("7");
  });

  test("a lone commit is drawn, and a frozen store or server is said to be so, in view and only while it lasts", async () => {
    const link = faultyStore(memoryStore());
    await using db = await open(link);
    const { page, shows } = await visit("live", { db });
    await page.setViewportSize(phone);
    await shows("#clients", "No client is writing");
    const tx = await db.begin();
    tx.set(table("accounts"), "wang", "balance", 7);
    await tx.commit();
    await shows("#transactions-note", /^1 commit and/);
    await shows("#clients", "this process");
    const bluePixels = (canvas: HTMLCanvasElement) => {
      const data = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      return data.filter((_, at) => at % 4 === 0 && data[at] < 60 && data[at + 2] > 220 && data[at + 3] > 200).length;
    };
    const latency = page.locator(".chart", { hasText: "Latency" }).locator("canvas");
    await expect.poll(() => latency.evaluate(bluePixels), patience).toBeGreaterThan(4);

    await page.evaluate(() => scrollTo(0, 9999));
    link.pause();
    await shows("#problem", /^Stale since.*The store does not answer/).finally(link.resume);
    await shows("#problem", /^$/);
    await page.route("**/api/about?", () => {});
    await shows("#problem", /^Stale since.*server does not answer/);
    await expectInView(page, "#problem");
    await page.unrouteAll();
    await shows("#problem", /^$/);
  });

  test("a crashed transfer is rolled forward, by keyboard alone, in light and dark", async () => {
    const { page, faults, shows, url, headers } = await visit("steps");
    await shows("#actors", "Next: take a start timestamp");
    await page.setViewportSize(phone);
    await tabTo(page, "Step");
    for (let step = 1; step <= 7; step++) {
      await page.keyboard.press("Enter");
      await page
        .locator("#log li")
        .nth(step - 1)
        .waitFor();
      if (step === 5) await shows("#cells", /wang.*70.*I am primary.*li.*80.*primary @ wang/s);
    }
    await expectInView(page, "#latest .badge:text('commit point')");
    const second = await browser.newPage();
    await second.goto(page.url());
    await second.getByText("Next: take a start timestamp").waitFor();
    await second.close();
    for (const [name, outcome] of [
      ["Crash", "Crashed."],
      ["Start", "Next: take a start"],
      ["Run", "Sees wang 70 and li 80"],
    ]) {
      await tabTo(page, name);
      await page.keyboard.press("Space");
      await shows("#actors", outcome);
    }
    await shows("#log", /roll forward.*Crashes.*commit point/s);
    await expectToFitPhone(page);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background()).not.toBe(light);
    expect(headers?.["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';/);
    expect(await (await fetch(`${url}licenses.txt`)).text()).toMatch(/uPlot.*MIT License/s);
    expect(faults).toEqual([]);
  });

  test("the link opens the store, also after a reload; the bare port and an old link say what to open", async () => {
    await using db = await open(memoryStore());
    await db.transaction((tx) => tx.set(table("accounts"), "wang", "balance", 7));
    const { page, faults, shows, url } = await visit("inspector", { db });
    await page.reload();
    await shows("#rows", "wang");
    expect(faults).toEqual([]);

    await page.goto(new URL("/#inspector", url).href);
    await shows("#problem", /lacks the dashboard's secret.*Open the whole link/);
    expect(await page.content()).not.toContain("accounts");
    const old = await page.goto(new URL(`/${"0".repeat(32)}/`, url).href);
    expect(old?.status()).toBe(401);
    await shows("body", "Open the whole link");
  });

  test("a link opens a cell, Refresh brings its new value whole, and another table shows none of this one", async () => {
    const [notes, other] = [table("notes"), table("other")];
    const link = faultyStore(memoryStore());
    await using db = await open(link);
    await db.transaction((tx) => [tx.set(notes, "a&b #1", "text", "first"), tx.set(other, "elsewhere", "text", 1)]);
    const { page, shows } = await visit("inspector", { db });
    await page.getByRole("link", { name: "a&b #1" }).click();
    await shows("#scope", "only row a&b #1");
    await page.getByRole("link", { name: "text" }).click();
    await page.reload();
    await shows("#versions", /a&b #1.*first/s);

    await db.transaction((tx) => tx.set(notes, "a&b #1", "text", `${"long ".repeat(4000)}end`));
    await page.getByRole("button", { name: "Refresh" }).click();
    await page.getByRole("button", { name: "Show all" }).click();
    await shows("#versions", /long end'.*first/s);
    await expectToFitPhone(page);

    link.pause();
    await page.getByLabel("Table").selectOption("other");
    await shows("#inspector-view .split", /Cells.*Loading…\s+Versions\s+No cell is chosen/s).finally(link.resume);
    await shows("#rows", "elsewhere");
  });

  test("the inspector pages through a user's store, and its names stay text", async () => {
    const markup = `<script>document.title="x"</script><img src=x>&amp;`;
    const pages = table<Record<string, unknown>>(`<b>${"wide".repeat(12)}`);
    await using db = await open(memoryStore(), { lockTtlMs: 600_000 });
    await db.transaction((tx) => {
      tx.set(pages, markup, markup, 1n);
      for (let row = 100; row < 160; row++) tx.set(pages, `row ${row}`, "", row);
    });
    await db.transaction((tx) => tx.set(pages, markup, markup, markup));
    const failing = observer("failing", pages, markup, () => Promise.reject(new Error(markup)));
    await db.startWorker([failing], { maxAttempts: 1 });
    await expect(db.settled()).rejects.toMatchObject({ code: "OBSERVER_FAILED" });
    await using holder = await db.begin();
    await holder.getForUpdate(pages, markup, markup);

    const { page, faults, shows } = await visit("inspector", { db });
    await shows("#rows", markup);
    await tabTo(page, markup);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows("#versions", /locked.*Leave it.*<script>.*1n/s);
    await page.getByRole("button", { name: "Find locks" }).click();
    for (const part of ["#rows", "#versions", "#locks", "#failures"]) await shows(part, markup);
    await shows("#failures", "observers --retry");
    expect(await page.locator("main script, main img").count()).toBe(0);
    await expectToFitPhone(page);

    await page.getByRole("button", { name: "Next" }).click();
    await shows("#rows tbody", /^row 149\s+"".*row 159/s);
    await page.getByLabel("Rows that start with").fill("row 12");
    await expect.poll(() => page.locator("#rows tbody tr").count(), patience).toBe(10);

    await page.getByRole("link", { name: "Live" }).click();
    await shows("#observers-note", `failing watches ${pages.name}`);
    await db.transaction((tx) => tx.set(pages, "new", "", 1));
    await shows("#transactions-note", /^1 commit/);
    expect(await page.title()).toBe("percolator-kv");
    expect(faults).toEqual([]);
  });
});
