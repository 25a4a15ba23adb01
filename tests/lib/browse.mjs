// Keeps one Chromium, with no network, in which it opens flame graphs and does what a user would:
//   node browse.mjs FOLDER
// FOLDER has the pipes `request` and `reply`. A request is FILE[#HASH] and steps, each ended by a zero byte.
// Steps: click=X,ROW  hover=X,ROW  click=SELECTOR  type=TEXT  key=KEY  answer=TEXT (to the next prompt)
//        drag=FROM,TO (shares of the timeline)  back=  reload=  size=WIDTH,HEIGHT  theme=dark  shot=FILE
//        print=SELECTOR (its text)  rows=SELECTOR (a table's first rows)  pixel=X,ROW  eval=EXPRESSION
// The reply is what the steps print, then "ok". It ends in "failed" after any error in the page, any request
// and any dialog that was not expected. An empty request closes the browser.
import { readFile, writeFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const ROW = 20;
const folder = process.argv[2];
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
const context = await browser.newContext({ viewport: { width: 1228, height: 640 }, offline: true });
await context.newPage(); // keeps the window open, which is slower to make than a tab

const numbers = (text) => text.split(",").map(Number);
const point = (text) => ({ x: numbers(text)[0], y: ROW * (numbers(text)[1] + 0.5) });
const target = (text) => (/^\d/.test(text) ? ["#graph", { position: point(text) }] : [text]);

function actionsOn(page, print) {
  const nextFrame = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  const rowText = (row) => [...row.querySelectorAll("span, button")].map((part) => part.textContent).filter(Boolean).join(" ");
  return {
    click: (text) => page.click(...target(text)),
    hover: (text) => page.hover(...target(text)),
    type: (text) => page.keyboard.type(text),
    key: (text) => page.keyboard.press(text).then(nextFrame),
    async drag(text) {
      const { x, y, width } = await page.locator("#timeline").boundingBox();
      await page.mouse.move(x + width * numbers(text)[0], y + 10);
      await page.mouse.down();
      await page.mouse.move(x + width * numbers(text)[1], y + 10);
      await page.mouse.up();
      await nextFrame();
    },
    back: () => page.evaluate(() => new Promise((done) => {
      addEventListener("popstate", () => done(), { once: true });
      history.back();
    })),
    reload: () => page.reload(),
    async size(text) {
      const [width, height] = numbers(text);
      await page.setViewportSize({ width, height });
      await page.waitForFunction((wanted) => innerWidth === wanted, width).then(nextFrame);
    },
    theme: (colorScheme) => page.emulateMedia({ colorScheme }).then(nextFrame),
    shot: (path) => page.screenshot({ path }),
    print: async (selector) => print((await page.textContent(selector)).replaceAll("\n", " | ")),
    async rows(selector) {
      const rows = (await page.locator(`${selector} tbody tr`).all()).slice(0, 4);
      print((await Promise.all(rows.map((row) => row.evaluate(rowText)))).join(" | "));
    },
    async pixel(text) {
      const read = (canvas, { x, y }) => canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3).join(" ");
      print(await page.locator("#graph").evaluate(read, point(text)));
    },
    eval: async (expression) => print(await page.evaluate(expression)),
  };
}

async function visit([place, ...steps]) {
  const [file, hash] = place.split("#");
  const address = pathToFileURL(file).href;
  const page = await context.newPage();
  const printed = [];
  const problems = [];
  let answer;
  const actions = { ...actionsOn(page, (line) => printed.push(line)), answer: (text) => (answer = text) };
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().split("#")[0] !== address && problems.push(`request for ${request.url()}`));
  page.on("dialog", (dialog) => {
    if (answer === undefined) problems.push(`dialog: ${dialog.message()}`);
    return dialog.accept(answer);
  });
  try {
    await page.goto(hash ? `${address}#${hash}` : address);
    for (const step of steps) {
      const [, name, argument] = step.match(/^(\w+)=(.*)$/s);
      await actions[name](argument);
    }
  } catch (error) {
    problems.push(error);
  }
  await page.close();
  return [...printed, ...problems, problems.length ? "failed" : "ok", ""].join("\n");
}

for (let request; (request = await readFile(`${folder}/request`, "utf8")); ) {
  await writeFile(`${folder}/reply`, await visit(request.split("\0").slice(0, -1)));
}
await browser.close();
await writeFile(`${folder}/reply`, "");
