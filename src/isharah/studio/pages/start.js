import { fill, find, h } from "/static/dom.js";
import { loadLanguage, t } from "/static/i18n.js";
import { forgetWithdrawn } from "./storage.js";

try {
  // Both come first: modules translate as they load, and the outbox starts to send.
  await Promise.all([loadLanguage("/pages"), forgetWithdrawn()]);
  await import("./shell.js");
} catch (error) {
  const reload = () => location.reload();
  const isStranger = error instanceof Error && "status" in error && [401, 409].includes(Number(error.status));
  const advice = isStranger
    ? t("Open your own personal link, or scan your QR code.")
    : [t("The page could not be loaded."), h("button", { onclick: reload }, t("Try now"))];
  fill(find("main"), h(".card.empty", advice));
  addEventListener("online", reload);
  if (!isStranger) console.error(error);
}
