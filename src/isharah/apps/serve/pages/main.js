// The page: live captions from the camera, or timed glosses for a file.
import { fill, h } from "../static/dom.js";
import { languagePicker, loadLanguage, t } from "../static/i18n.js";
import { showCamera } from "./live.js";
import { showFile, showTranslator } from "./upload.js";

/** @import { Health } from "./answers.js" */

await loadLanguage("pages");
/** @type {Health} */
const health = await (await fetch("health")).json();
const main = h("main.stack");
let leaving = new AbortController();

/**
 * @template {unknown[]} Values
 * @param {(main: HTMLElement, signal: AbortSignal, ...values: Values) => unknown} view
 * @param {Values} values
 */
function show(view, ...values) {
  leaving.abort();
  leaving = new AbortController();
  view(main, leaving.signal, ...values);
}

function showStart() {
  const privacy = t("Video goes only to the computer that serves this page, which doesn't keep it.");
  fill(
    main,
    h(".card.drop", h("h2", t("Sign to the camera, or drop a video here")), controls("large"), h("p.note", privacy)),
  );
}

/** @param {string} size */
function controls(size) {
  const picker = h("input", { type: "file", accept: "video/*,.npy,.npz,.parquet,.pose,.zip", hidden: true });
  picker.onchange = () => picker.files?.[0] && show(showFile, picker.files[0], health.limits);
  return h(
    ".row",
    h(`button.primary.${size}`, { onclick: () => show(showCamera) }, t("Start the camera")),
    h(`button.${size}`, { onclick: () => picker.click() }, t("Choose a file")),
    picker,
  );
}

const readsSigning = health.reads !== "glosses";
const back = h("button", { hidden: true, onclick: () => show(showStart) }, t("Back"));
new MutationObserver(() => (back.hidden = !readsSigning || main.querySelector(".drop") !== null)).observe(main, {
  childList: true,
});
fill(
  document.body,
  h("header.row", h("h1.grow", t("Isharah")), back, h("a", { href: "docs" }, "API"), languagePicker()),
  main,
);
show(readsSigning ? showStart : showTranslator);

const DRAG_EVENTS = /** @type {const} */ (["dragover", "dragleave", "drop"]);
for (const name of readsSigning ? DRAG_EVENTS : []) {
  addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop" && event.dataTransfer?.files[0]) show(showFile, event.dataTransfer.files[0], health.limits);
  });
}
