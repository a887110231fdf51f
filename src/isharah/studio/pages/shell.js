// The frame round every page: navigation, routing and errors.

import { fill, find, h } from "/static/dom.js";
import { languagePicker, t } from "/static/i18n.js";
import { may, me, Refusal } from "./api.js";
import { icon } from "./icons.js";
import { settle } from "./presses.js";
import "./outbox.js";
import { button, explain, notice, refresh, toast } from "./ui.js";
import { myName } from "./whose.js";

/** @import { Right } from "./answers.js" */
/** @import { IconName } from "./icons.js" */
/** @import { View, Visit } from "./ui.js" */

/**
 * Each page is a module of the same name. Those with a title are in the menu.
 * @type {Record<string, { right?: Right, title?: string | false, icon?: IconName, needsConsent?: boolean }>}
 */
const PAGES = {
  home: { right: "record", title: t("Home"), icon: "home", needsConsent: true },
  record: { right: "record", needsConsent: true },
  film: { right: "record", needsConsent: true },
  progress: { right: "watch", title: t("Progress"), icon: "chart" },
  clips: { right: "watch" },
  sentences: { right: "watch", title: t("Sentences"), icon: "list" },
  references: { right: "reference", needsConsent: true },
  cuts: { right: "review", title: t("Cuts"), icon: "cut" },
  signing: { right: "review", title: t("Signing"), icon: "eye" },
  practice: { right: "review" },
  annotate: { right: "annotate", title: t("Annotate"), icon: "pen" },
  lexicon: { right: "annotate", title: t("Lexicon"), icon: "book" },
  people: { right: "manage", title: t("People"), icon: "people" },
  terms: { right: "manage", title: t("Terms"), icon: "shield" },
  guide: { title: may("record") && t("Guide"), icon: "book" },
  consent: { title: (may("record") || me.role === "expert") && t("Consent"), icon: "shield" },
};
const allowed = Object.keys(PAGES).filter((name) => !PAGES[name].right || may(PAGES[name].right));
/**
 * All are loaded now, since a browser never asks again for a module that a lost connection kept from it.
 * @type {Record<string, { default: (visit: Visit) => View | Promise<View> }>}
 */
const modules = Object.fromEntries(
  await Promise.all(allowed.map(async (name) => [name, await import(`./${name}.js`)])),
);
const main = find("main");
/** @type {AbortController | undefined} */
let visit;

async function route() {
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [asked, query] = location.hash.slice(2).split("?");
  let name = allowed.includes(asked) ? asked : allowed[0];
  if (PAGES[name].needsConsent && !me.consented) name = "consent";
  for (const each of document.querySelectorAll("dialog")) each.close();
  for (const each of menu) each.ariaCurrent = each.hash === `#/${name}` ? "page" : null;
  /** @type {View} */
  const content = await Promise.resolve({ params: new URLSearchParams(query), signal })
    .then(modules[name].default)
    .catch((error) => {
      addEventListener("online", refresh, { signal });
      return notice(".bad", "warning", h(".row", h(".grow", explain(error)), button(t("Try now"), refresh)));
    });
  if (signal.aborted) return;
  document.body.dataset.page = name;
  fill(main, content).focus({ preventScroll: true });
  settle();
  scrollTo(0, 0);
  content.onshow?.();
}

document.title = me.corpus;
const menu = allowed.flatMap((name) => {
  const page = PAGES[name];
  return page.title ? h("a", { href: `#/${name}` }, page.icon && icon(page.icon), page.title) : [];
});
fill(
  find("header"),
  h("strong.brand", icon("hand"), h("bdi", me.corpus)),
  h("nav", menu),
  h("bdi.note.who", myName),
  languagePicker(),
);
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  toast(".bad", explain(event.reason));
});
route();
