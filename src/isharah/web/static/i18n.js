// Translation. The English text is the key, and each other language is one JSON file beside an app's pages.
import { h } from "./dom.js";

export const languages = await (await fetch(new URL("languages.json", import.meta.url))).json();
const wishes = [localStorage.language, ...navigator.languages.map((tag) => tag.split("-")[0]), "en"];
export const language = wishes.find((code) => Object.hasOwn(languages, code));
const locale = `${language}-u-nu-latn`;
let texts = {};

/** Set the page's language and direction, and read `folder`/CODE.json. Await it before the first `t`. */
export async function loadLanguage(folder) {
  Object.assign(document.documentElement, { lang: language, dir: languages[language].direction });
  if (language !== "en") texts = await (await fetch(`${folder}/${language}.json`)).json();
}

/** t("Signer {code}", { code }). Each value is isolated, so that its direction can't disturb the sentence. */
export function t(text, values = {}) {
  const shown = (value) => (typeof value === "number" ? number(value) : `\u2068${value}\u2069`);
  const translated = Object.hasOwn(texts, text) ? texts[text] : text;
  return translated.replace(/\{(\w+)\}/g, (whole, name) => (name in values ? shown(values[name]) : whole));
}

export const number = (value, options) => value.toLocaleString(locale, options);
export const moment = (date) => date.toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });

export function languagePicker() {
  const onchange = ({ target }) => {
    localStorage.language = target.value;
    location.reload();
  };
  const options = Object.entries(languages).map(([code, { name }]) => new Option(name, code, false, code === language));
  return h("select.language", { "aria-label": "Language / اللغة", onchange }, options);
}
