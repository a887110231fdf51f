// The page: a list of clips beside the open one, both following the address.
import { fill, h } from "../static/dom.js";
import { languagePicker, loadLanguage, t } from "../static/i18n.js";
import { go, search, state } from "./address.js";
import { ask, connection, onRefusal } from "./api.js";
import { createClip } from "./clip.js";
import { createFilters } from "./filters.js";
import { keyHints, listenForKeys } from "./keys.js";
import { createList } from "./list.js";
import { icon } from "./parts.js";

/** @import { Clip, Dataset, Results } from "./answers.js" */

const POLL_MS = 1000;
const isNarrow = matchMedia("(max-width: 52rem)"); // as in view.css: the list or the clip, not both

await loadLanguage("pages");
document.body.append(connection);
/** @type {Dataset} */
const dataset = await ask("dataset", {}, null);
/** @type {Results | undefined} */
let results;
/** @type {ReturnType<typeof createClip> | undefined} */
let opened;
let [searched, openId, firstId] = ["", "", ""];
let [listing, opening] = [new AbortController(), new AbortController()];
let listed = Promise.resolve();

const list = createList(dataset);
const filters = createFilters(dataset, () => listed.then(() => list.rows.querySelector("a")?.focus()));
const title = h("h2", { tabIndex: -1 });
const [chips, body] = [h(".chips"), h(".body")];
/** @type {(name: "back" | "up" | "down", label: string, onclick: () => void) => HTMLButtonElement} */
const iconButton = (name, label, onclick) =>
  h(`button.small.${name}`, { "aria-label": label, title: label, onclick }, icon(name));
const [previous, next] = [
  iconButton("up", t("Previous clip"), () => move(-1)),
  iconButton("down", t("Next clip"), () => move(1)),
];
const heading = h(".heading", iconButton("back", t("Back to the list"), close), title, chips, previous, next);
const pane = h("section.clip", { "aria-label": t("Clip") }, heading, body, keyHints());
const run = dataset.run && h("span.chip", t("Run {name}", { name: dataset.run.name }));
document.body.append(
  h("header.row", h(".row.grow", h("h1", h("bdi", dataset.name)), run), languagePicker()),
  h("main", h(".finder", filters.element, list.element), pane),
);

/**
 * List the clips, and keep doing so while the run reads them. The rows hold still once someone is using them.
 * @param {AbortSignal} signal
 */
async function listClips(signal, isAsked = true) {
  /** @type {Results} */
  const fresh = await ask("clips", search(), signal);
  const isRead = results?.clips.map((clip) => !clip.isPending) ?? [];
  const isInUse = list.rows.matches(":focus-within, :has(a:hover)") || (state().clip && !isRead.includes(false));
  const holds = !isAsked && isInUse && isRead.includes(true);
  if (!holds) {
    results = fresh;
    list.show(fresh);
    if (isAsked || !firstId || !pane.matches(":hover, :focus-within")) firstId = fresh.clips[0]?.id ?? "";
  }
  const isStale = JSON.stringify([fresh.clips, fresh.total]) !== JSON.stringify([results?.clips, results?.total]);
  list.showProgress(fresh.progress, isStale ? relist : null);
  showClip();
  if (fresh.progress?.pending) setTimeout(() => listClips(signal, false).catch(onRefusal(showFault)), POLL_MS);
}

function relist() {
  listing.abort();
  listing = new AbortController();
  const scrolled = results ? () => (isNarrow.matches ? scrollTo(0, 0) : list.toTop()) : reveal;
  listed = listClips(listing.signal).then(scrolled, onRefusal(showFault));
}

/** Open the address's clip or, where there is room, the first of the list. */
function showClip() {
  const id = state().clip || (isNarrow.matches ? "" : firstId);
  const wasOpen = document.body.classList.contains("open");
  document.body.classList.toggle("open", Boolean(id));
  const row = list.select(id || openId);
  const at = results?.clips.findIndex((clip) => clip.id === id) ?? -1;
  previous.disabled = at <= 0 && (at < 0 || results?.page === 1);
  next.disabled = !results?.total || (at === results.clips.length - 1 && results.page === results.pages);
  document.title = [state().clip, dataset.name, t("Isharah")].filter(Boolean).join(" · ");
  if (id === openId) return opened?.update();
  opening.abort();
  [opening, openId, opened] = [new AbortController(), id, undefined];
  fill(title, h("bdi", id));
  if (!id) {
    fill(body);
    row?.focus({ preventScroll: true });
    return isNarrow.matches && row?.scrollIntoView({ block: "center" });
  }
  if (isNarrow.matches && !wasOpen) {
    title.focus();
    scrollTo(0, 0);
  }
  const { signal } = opening;
  body.inert = true; // it still shows the last clip
  fill(chips);
  ask("clip", { id }, signal).then((clip) => {
    opened = createClip(/** @type {Clip} */ (clip), dataset, signal);
    fill(chips, opened.chips);
    fill(body, opened.body).inert = false;
  }, onRefusal(showFault));
}

/** @param {{ status: number, message: string }} refusal */
function showFault({ status, message }) {
  body.inert = false;
  fill(body, h("p.notice.warn", { role: "alert" }, status === 404 ? t("The dataset has no such clip.") : message));
}

function reveal() {
  const row = list.select(openId);
  if (!isNarrow.matches) row?.scrollIntoView({ block: "nearest" });
  return row;
}

/**
 * Open the next or previous clip, turning the page at the list's ends.
 * @param {1 | -1} step
 */
async function move(step) {
  await listed;
  if (!results) return;
  const isInList = list.rows.contains(document.activeElement);
  if (isInList && isNarrow.matches) {
    const links = [...list.rows.querySelectorAll("a")];
    return links[links.findIndex((link) => link.matches(":focus")) + step]?.focus();
  }
  const [at, page] = [results.clips.findIndex((clip) => clip.id === openId) + step, results.page + step];
  /** @type {{ id: string } | undefined} */
  let clip = results.clips[at];
  if (!clip && page >= 1 && page <= results.pages) {
    go({ page: String(page), clip: openId });
    await listed;
    clip = results.clips.at(step > 0 ? 0 : -1);
  }
  if (clip) go({ clip: clip.id, at: "" });
  const row = reveal();
  if (isInList) row?.focus();
}

function close() {
  if (isNarrow.matches) go({ clip: "", at: "" }, true);
  else reveal()?.focus();
}

function follow() {
  filters.update();
  if (searched === JSON.stringify(search())) return showClip();
  searched = JSON.stringify(search());
  relist();
  if (state().clip || isNarrow.matches) showClip();
}

function find() {
  if (isNarrow.matches && openId) close();
  filters.focus();
}

listenForKeys({ find, move, close, list: list.rows, player: () => opened?.player });
addEventListener("hashchange", follow);
isNarrow.addEventListener("change", showClip);
follow();
