import { loadLanguage } from "/static/i18n.js";

await loadLanguage("/pages"); // first, since modules translate as they load
await import("./shell.js");
