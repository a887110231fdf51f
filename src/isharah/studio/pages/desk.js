// Working through a queue: one item on the screen, the next one loaded behind it, with drafts, undo and clashes.
import { fill, h } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { api, get, Refusal } from "./api.js";
import { decisions, draft } from "./drafts.js";
import { settle } from "./presses.js";
import { button, chip, empty, explain, heading, link, notice, oneAtATime, poll, toast } from "./ui.js";
import { called } from "./words.js";

/** @import { Queue, Queues } from "./answers.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { View, Visit } from "./ui.js" */
/** @import { Child } from "/static/dom.js" */

/** @typedef {View & { onundo?: () => boolean }} ItemView `onundo` takes back an edit not yet sent, if there is one */
/** @typedef {(summary: string, content: object, suffix?: "/approval") => Promise<unknown>} Submit */

const RENEWAL_MS = 30_000; // of the hold on the item, well within the server's limit

/**
 * `view` makes an item's element. Its `submit` sends the decision and moves on. Its draft lasts until then.
 * `?id=` starts the desk at that item, and `?back=` names the page to return to after it.
 * `elsewhere` leads to the sister queue, whose items count as waiting too.
 * @template {keyof Queues} Path
 * @template Unsent
 * @param {Visit & {
 *   title: string, path: Path, view: (item: Queues[Path], submit: Submit, unsent: Draft<Unsent>) => ItemView,
 *   extras?: Child, elsewhere?: { title: string, href: string },
 * }} options
 */
export async function desk({ title, path, view, params, signal, extras, elsewhere }) {
  /** @typedef {ItemView & { item?: Queues[Path] }} Shown with no item, the notice that the queue is empty */

  /** @type {keyof Queues} */
  const queue = path; // as a plain union, since `Answer` can't be worked out for a type parameter
  const table = h(".desk"),
    count = h("span"),
    decided = h("p.note.decided", { role: "status" }),
    clash = h(".clash");
  const done = decisions(path);
  const page = crypto.getRandomValues(new Uint32Array(1))[0]; // names this page's hold
  /** @type {Set<number>} */
  const skipped = new Set();
  /** @type {Shown | undefined} */
  let current;
  /** @type {Shown | undefined} */
  let upcoming;
  /** @type {Promise<unknown>} */
  let asking = Promise.resolve();

  /**
   * One action at a time, so that a second press can't land on an item that nobody has seen.
   * @type {(action: () => Promise<unknown>) => Promise<void>}
   */
  const alone = oneAtATime((action) => action());
  /** @type {(id: number) => Draft<Unsent>} */
  const draftOf = (id) => draft(`${path}/${id}`);
  /** @param {Queues[Path]} item */
  const build = (item) => Object.assign(view(item, submit, draftOf(item.id)), { item, hidden: true });
  /** @param {Queues[Path]} item */
  const isLoaded = (item) => JSON.stringify(upcoming?.item) === JSON.stringify(item);
  /** @param {Shown} [element] */
  function discard(element) {
    for (const video of element?.querySelectorAll("video") ?? []) {
      video.removeAttribute("src");
      video.load(); // which frees its connection
    }
    element?.remove();
  }
  /** @param {Shown} element */
  function show(element) {
    if (!element.item && element.textContent === current?.textContent) return;
    discard(current);
    current = element;
    if (current === upcoming) upcoming = undefined;
    if (!current.isConnected) table.prepend(current);
    current.hidden = false;
    fill(clash);
    if (!table.isConnected || !current.item) return; // the shell calls `onshow` when it has put the desk on the page
    settle();
    table.closest("main")?.focus({ preventScroll: true });
    current.onshow?.(); // at once: until a field has the focus, what is typed for it would be taken for shortcuts
  }
  /** @param {Queue<unknown>} answer */
  const nothing = ({ waiting, waiting_elsewhere }) =>
    h(
      ".stack",
      waiting > 0 && empty("people", t("What is left is skipped, or open on a colleague's screen.")),
      waiting + waiting_elsewhere === 0 && empty("check", t("Nothing is waiting here.")),
      elsewhere &&
        waiting_elsewhere > 0 &&
        link(
          t("Waiting under “{tab}”: {count}", { tab: elsewhere.title, count: waiting_elsewhere }),
          elsewhere.href,
          ".primary.large",
        ),
    );
  /**
   * Hold the item on the screen, or else show the one that the server gives, and load the next behind it.
   * @param {boolean} movingOn
   */
  async function ask(movingOn) {
    const open = movingOn ? undefined : current?.item?.id;
    const query = [["page", page], ...[...skipped].map((id) => ["skip", id]), ...(open ? [["open", open]] : [])];
    const answer = /** @type {Queue<Queues[Path]>} */ (
      await get(
        queue,
        query.map((pair) => pair.map(String)),
      )
    );
    if (signal.aborted) return release();
    const { next, waiting, waiting_elsewhere, colleague } = answer;
    fill(
      count,
      colleague && chip(t("{name} has this open too", { name: called(colleague) }), ".warn", "people"),
      chip(t("Waiting: {count}", { count: waiting + waiting_elsewhere }), ".info"),
    );
    if (!open) {
      const first = next.shift();
      show(!first ? nothing(answer) : upcoming && isLoaded(first) ? upcoming : build(first));
    }
    if (isLoaded(next[0])) return;
    discard(upcoming);
    upcoming = next[0] && table.appendChild(build(next[0]));
  }
  /**
   * Or a late answer would line up the item that is on the screen.
   * @param {() => Promise<unknown>} step
   */
  const inTurn = (step) => (asking = asking.catch(() => {}).then(step));
  const renew = () => inTurn(() => ask(false)).catch(() => {});
  /** After a failure the poll tries again. */
  const advance = () => inTurn(() => ask(true).catch((error) => show(notice(".warn", "clock", explain(error)))));
  const release = () => api("DELETE", `holds/${page}`).catch(() => {});
  /** @param {number} id */
  async function open(id) {
    await inTurn(async () => show(build(/** @type {Queues[Path]} */ (await get(`${queue}/${id}`)))));
    renew();
  }
  /**
   * Show the item as it now is. Nothing can be decided on it until the person says that they have looked.
   * @param {number} id
   * @param {Refusal} error
   */
  async function showClash(id, error) {
    await open(id);
    const seen = button(t("I have looked"), () => fill(clash), { look: ".small", key: "KeyV" });
    const advice = h("p", t("Nothing was saved. Look at it as it is now, with your edits where they fit."));
    fill(clash, notice(".bad", "warning", h(".row", h(".grow", explain(error), advice), seen)));
    clash.scrollIntoView({ block: "nearest" });
  }
  /** @type {Submit} */
  function submit(summary, content, suffix) {
    return alone(async () => {
      if (!current?.item) return;
      if (clash.firstChild) return clash.scrollIntoView({ block: "center" });
      const { id } = current.item;
      try {
        const { change } = await api(suffix ? "POST" : "PUT", `${queue}/${id}${suffix ?? ""}`, content);
        done.add({ change, id, summary });
      } catch (error) {
        if (error instanceof Refusal && error.status === 409) return showClash(id, error).catch(() => giveUp(error));
        if (error instanceof Refusal && error.status === 404) return giveUp(error);
        throw error;
      }
      draftOf(id).write();
      tell();
      if (params.has("back")) location.hash = `#/${params.get("back")}`;
      else await advance();
    });
  }
  /** @param {Refusal} error */
  function giveUp(error) {
    toast(".bad", explain(error));
    return advance();
  }
  function tell() {
    const last = done.last();
    fill(decided, last && t("Last decision: {summary}", { summary: last.summary }));
  }
  async function undo() {
    if (current?.onundo?.()) return;
    const last = done.last();
    if (!last?.id) return toast(".warn", t("There is nothing to undo."));
    await done.undo(last).finally(tell);
    fill(decided, t("Undone: {summary}", { summary: last.summary }));
    await open(last.id);
  }
  async function skip() {
    if (current?.item) skipped.add(current.item.id);
    else skipped.clear();
    await advance();
  }

  await (params.has("id") ? open(Number(params.get("id"))) : ask(true));
  tell();
  poll(signal, async () => current?.item || renew());
  const renewing = setInterval(() => current?.item && renew(), RENEWAL_MS);
  document.addEventListener("visibilitychange", () => document.hidden || renew(), { signal });
  addEventListener("pagehide", release, { signal });
  function leave() {
    clearInterval(renewing);
    [current, upcoming].forEach(discard);
    release();
  }
  if (signal.aborted) leave();
  signal.addEventListener("abort", leave);
  const tools = [
    button(t("Undo"), () => alone(undo), { look: ".small", picture: "undo", key: "KeyZ" }),
    button(t("Skip"), () => alone(skip), { look: ".small", key: "KeyX" }),
  ];
  const whole = h(".stack", h("div", heading(title, extras, count, tools), decided), clash, table);
  return Object.assign(whole, { onshow: () => current?.onshow?.() });
}

/**
 * One's own version after a collision, which stays in sight and can be put back.
 * @param {Child} content
 * @param {() => unknown} use
 */
export function overruled(content, use) {
  const restore = () => {
    box.remove();
    use();
  };
  const title = h("strong", t("Yours, which was not saved:"));
  const box = notice(
    ".bad",
    "warning",
    h(".stack", title, content, button(t("Use mine"), restore, { look: ".small" })),
  );
  return box;
}
