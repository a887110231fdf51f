// Translation. The English text is the key, and each other language is one JSON file beside an app's pages.
import { h } from "./dom.js";
import { recall, remember } from "./remember.js";

/** @type {Record<string, { name: string, direction: "ltr" | "rtl" }>} */
export const languages = await (await fetch(new URL("languages.json", import.meta.url))).json();
/** @type {string[]} */
const preferred = [
  recall("language") ?? history.state?.language,
  ...navigator.languages.map((tag) => tag.split("-")[0]),
];
export const language = preferred.find((code) => Object.hasOwn(languages, code)) ?? "en";
const locale = `${language}-u-nu-latn`;
/** @type {Record<string, string>} */
let texts = {};

/**
 * Set the page's language and direction, and read `folder`/CODE.json. Await it before the first `t`.
 * @param {string} folder
 */
export async function loadLanguage(folder) {
  Object.assign(document.documentElement, { lang: language, dir: languages[language].direction });
  if (language !== "en") texts = await (await fetch(`${folder}/${language}.json`)).json();
}

/**
 * t("Signer {code}", { code }). Each value is isolated, so that its direction can't disturb the sentence.
 * @param {string} text
 * @param {Record<string, string | number>} values
 */
export function t(text, values = {}) {
  /** @param {string | number} value */
  const shown = (value) => (typeof value === "number" ? number(value) : `\u2068${value}\u2069`);
  const translated = Object.hasOwn(texts, text) ? texts[text] : text;
  return translated.replace(/\{(\w+)\}/g, (whole, name) => (name in values ? shown(values[name]) : whole));
}

/**
 * @param {number} value
 * @param {Intl.NumberFormatOptions} [options]
 */
export const number = (value, options) => value.toLocaleString(locale, options);

/** @param {number} value */
export const decimal = (value, digits = 2) =>
  number(value, { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** @param {Date} date */
export const moment = (date) => date.toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });

export function languagePicker() {
  const onchange = () => {
    remember("language", picker.value);
    history.replaceState({ language: picker.value }, ""); // which outlives the reload where there is no storage
    location.reload();
  };
  const options = Object.entries(languages).map(([code, { name }]) => new Option(name, code, false, code === language));
  const picker = h("select.language", { "aria-label": "Language / اللغة", onchange }, options);
  return picker;
}

/**
 * Arabic-Indic and Persian digits as 0 to 9.
 * @param {string} text
 */
export const latinDigits = (text) => text.replace(/[٠-٩۰-۹]/g, (digit) => String(digit.charCodeAt(0) % 16));
