import { fill, find, h } from "/static/dom.js";
import { loadLanguage, t } from "/static/i18n.js";
import { forgetWithdrawn } from "./storage.js";

// Both come first: modules translate as they load, and the outbox starts to send.
await Promise.all([loadLanguage("/pages"), forgetWithdrawn()]);
await import("./shell.js").catch((error) => {
  if (![401, 409].includes(error.status)) throw error;
  fill(find("main"), h(".card.empty", t("Open your own personal link, or scan your QR code.")));
});
