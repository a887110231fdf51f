// The search box, and the choices that narrow and order the list.
import { fill, h } from "../static/dom.js";
import { t } from "../static/i18n.js";
import { go, LONGEST_QUERY, state } from "./address.js";
import { icon, splitName } from "./parts.js";

/** @import { State } from "./address.js" */
/** @import { Dataset } from "./answers.js" */

const TYPING_MS = 120;

/**
 * @param {Dataset} dataset
 * @param {() => void} onEnter
 */
export function createFilters(dataset, onEnter) {
  const label = t("Search glosses, text and ids");
  const box = h("input", { type: "search", placeholder: label, "aria-label": label, maxLength: LONGEST_QUERY });
  Object.assign(box, { autocomplete: "off", spellcheck: false, autocapitalize: "off" });
  let typing = 0;
  const submit = () => {
    clearTimeout(typing);
    typing = 0;
    if (box.value !== state().q) go({ q: box.value, page: "1", clip: "", at: "" }, !state().q || !!state().clip);
  };
  box.oninput = () => {
    box.dir = box.value ? "auto" : "";
    clearTimeout(typing);
    typing = setTimeout(submit, TYPING_MS);
  };
  box.onkeydown = (event) => {
    if (event.isComposing || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
    event.preventDefault();
    submit();
    onEnter();
  };

  const choices = h(".choices");
  const protocols = new Map(dataset.protocols);
  const splits = () => protocols.get(state().protocol) ?? dataset.protocols[0]?.[1] ?? [];
  /** @type {[keyof State, string, unknown, () => string[][]][]} each one's name, caption, whether it applies, and options */
  const menus = [
    ["signer", t("Signer"), dataset.signers.length, () => [["", t("All")], ...dataset.signers.map((id) => [id, id])]],
    ["protocol", t("Protocol"), protocols.size > 1, () => [...protocols.keys()].map((id, at) => [at ? id : "", id])],
    ["split", t("Split"), protocols.size, () => [["", t("All")], ...splits().map((id) => [id, splitName(id)])]],
    [
      "field",
      t("Search in"),
      dataset.hasGlossesAndText,
      () => Object.entries({ any: t("Everything"), gloss: t("Glosses"), text: t("Text") }),
    ],
    ["order", t("Order"), dataset.run, () => Object.entries({ worst: t("Worst first"), dataset: t("As listed") })],
    [
      "unused",
      t("Clips"),
      dataset.run,
      () => [
        ["", t("All")],
        ["1", t("New to the run")],
      ],
    ],
  ];
  const selects = menus
    .filter(([, , applies]) => applies)
    .map(([name, caption, , options]) => {
      const select = h("select.small", { name });
      select.onchange = () => go({ [name]: select.value, page: "1", clip: "", at: "" }, true);
      choices.append(h("label.field", h("span", caption), select));
      return { name, select, options, listed: "" };
    });

  function update() {
    const now = state();
    if (!typing && box.value !== now.q) Object.assign(box, { value: now.q, dir: now.q ? "auto" : "" });
    for (const menu of selects) {
      const [options, value] = [menu.options(), now[menu.name]];
      if (!options.some(([own]) => own === value)) options.push([value, value]); // from a link, so it must show
      if (menu.listed !== String(options))
        fill(
          menu.select,
          options.map(([own, text]) => new Option(text, own)),
        );
      menu.listed = String(options);
      menu.select.value = value;
    }
  }

  const element = h("search.filters", h(".box", icon("search"), box, h("kbd", "/")), selects.length > 0 && choices);
  return { element, update, focus: () => box.select() };
}
