// Opens a file in speedscope, in Chromium with no network, and prints its table of functions:
//   node speedscope.mjs FILE [EXPORT]
// With EXPORT, it also saves the profile there, in speedscope's own format.
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--no-sandbox"] });

try {
  const page = await browser.newPage({ offline: true });
  await page.goto(new URL("../node_modules/speedscope/dist/release/index.html", import.meta.url).href);
  await page.setInputFiles("input[type=file]", process.argv[2]);
  await page.getByText("Sandwich").click();
  await page.waitForSelector("tr td");
  const rows = await page.$$eval("tr:has(td)", (all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  for (const [total, self, name] of rows) console.log(name, parseInt(total), parseInt(self));
  if (process.argv[3]) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export").click()]);
    await download.saveAs(process.argv[3]);
  }
} finally {
  await browser.close();
}
