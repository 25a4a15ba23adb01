// Opens a flame graph in Chromium, with no network, and does what a user would:
//   node browse.mjs FILE STEP...
// Steps: click=X,Y  hover=X,Y  click=SELECTOR  type=TEXT  key=KEY  answer=TEXT (to the next prompt)  shot=FILE
//        print=SELECTOR (its text)  eval=EXPRESSION
// It fails on any error in the page, any request and any dialog that was not expected.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [file, ...steps] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--no-sandbox"] });
const page = await browser.newPage({ viewport: { width: 1220, height: 640 }, offline: true });
const address = pathToFileURL(file).href;
let answer;

function complain(message) {
  console.error(String(message));
  process.exitCode = 1;
}

page.on("pageerror", complain);
page.on("console", (message) => message.type() === "error" && complain(message.text()));
page.on("request", (request) => request.url() !== address && complain(`request for ${request.url()}`));
page.on("dialog", (dialog) => {
  if (answer === undefined) complain(`dialog: ${dialog.message()}`);
  return dialog.accept(answer);
});

// A point is X pixels into the canvas, in row Y.
const point = (text) => ({ position: { x: Number(text.split(",")[0]), y: 9 + 18 * Number(text.split(",")[1]) } });
const target = (text) => (/^\d/.test(text) ? ["canvas", point(text)] : [text]);
const actions = {
  click: (text) => page.click(...target(text)),
  hover: (text) => page.hover(...target(text)),
  type: (text) => page.keyboard.type(text),
  key: (text) => page.keyboard.press(text),
  answer: (text) => (answer = text),
  shot: (path) => page.screenshot({ path }),
  print: async (selector) => console.log((await page.textContent(selector)).replaceAll("\n", " | ")),
  eval: async (expression) => console.log(await page.evaluate(expression)),
};

try {
  await page.goto(address);
  for (const step of steps) {
    const [, name, argument] = step.match(/^(\w+)=(.*)$/s);
    await actions[name](argument);
  }
} finally {
  await browser.close();
}
