// Usage: browser-login.ts CHROMIUM USER URL. Signs in and consents on the pages of issuer.ts, and prints
// the text of the page that the issuer redirects to.

import { chromium, type Route } from "playwright-core";

const [executablePath, user, url] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage();
  // The issuer's pages import a remote font.
  await page.route(
    (target: URL): boolean => target.hostname !== "127.0.0.1",
    (route: Route): Promise<void> => route.abort(),
  );
  await page.goto(url);
  await page.fill("[name=login]", user);
  await page.fill("[name=password]", "any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
  await page.waitForURL((target: URL): boolean => target.pathname === "/callback");
  console.log(await page.innerText("body"));
} finally {
  await browser.close();
}
