import { h, svg } from "/static/dom.js";
import { t } from "/static/i18n.js";
import { may } from "./api.js";
import { icon } from "./icons.js";
import { heading, link } from "./ui.js";

/** @import { IconName } from "./icons.js" */
/** @import { Tone } from "./ui.js" */

const SKIN = "#d9a279";
/** @type {(x: number, y: number, skin: string) => string} */
const hand = (x, y, skin) =>
  `<g transform="translate(${x} ${y})" stroke="${skin}" stroke-width="2.6" stroke-linecap="round" fill="${skin}">
   <circle r="4"/><path d="M-3-1l-2-8M-1-2l-.6-9M1-2l1-9M3-1l2.6-7M${x < 60 ? "3 2l5-2" : "-3 2l-5-2"}"/></g>`;
const person = ({ shirt = "#204e70", skin = SKIN, pattern = "", place = "" } = {}) =>
  `<g transform="${place}"><path d="M56 44h8v14h-8z" fill="${skin}"/><path d="M43 120V63q0-9 10-9h14q10 0 10 9v57z" fill="${shirt}"/>${pattern}
   <path d="M46 60L36 82l-8-20M74 60l10 22 8-20" fill="none" stroke="${shirt}" stroke-width="8" stroke-linejoin="round" stroke-linecap="round"/>
   <circle cx="60" cy="33" r="13" fill="#302420"/><ellipse cx="60" cy="38" rx="11" ry="12" fill="${skin}"/>
   <path d="M56 36v1M64 36v1M56 43q4 3 8 0" fill="none" stroke="#302420" stroke-width="1.6" stroke-linecap="round"/>
   ${hand(27, 54, skin)}${hand(93, 54, skin)}</g>`;
const wall = (colour = "#e4ecee") => `<path d="M0 0h120v120H0z" fill="${colour}"/>`;
/** @type {(x: number, y: number) => string} */
const sun = (x, y) =>
  `<circle cx="${x}" cy="${y}" r="8" fill="#f7c331"/><circle cx="${x}" cy="${y}" r="13" fill="none" stroke="#f7c331" stroke-width="4" stroke-dasharray="2 6.17"/>`;
const STRIPES = `<path d="M43 66h34M43 76h34M43 86h34M43 96h34M43 106h34M43 116h34M52 56v64M68 56v64" stroke="#c2452d" stroke-width="3"/>`;
const CLUTTER = `<path d="M76 10h38v26H76z" fill="#333"/><path d="M79 13h32v20H79z" fill="#58a6e0"/><path d="M4 12h8v20H4zM22 16h7v16h-7z" fill="#c2452d"/><path d="M13 8h8v24h-8zM0 32h36v3H0z" fill="#7b5c3a"/>`;
const PASSERS =
  person({ shirt: "#b8562f", place: "translate(-14 52) scale(.58)" }) +
  person({ shirt: "#5a8f4e", place: "translate(66 52) scale(.58)" });
const CORNERS = `<path d="M8 24V8h16M96 8h16v16M112 96v16H96M24 112H8V96" fill="none" stroke="#0b7577" stroke-width="3"/>`;

const TOPICS = [
  {
    title: t("Light"),
    right: [t("Light on your face"), wall("#fbf5dc") + sun(17, 17) + person()],
    wrong: [
      t("A window behind you"),
      `${wall("#4b5157")}<path d="M26 8h68v70H26z" fill="#fdf7d8"/>${sun(79, 22)}${person({ shirt: "#15191c", skin: "#33292a" })}`,
    ],
  },
  {
    title: t("Framing"),
    right: [t("Head to waist, both hands in view"), wall() + person() + CORNERS],
    wrong: [t("Too close"), wall() + person({ place: "translate(-54 -52) scale(1.9)" })],
  },
  {
    title: t("Background"),
    right: [t("A plain, still wall"), wall() + person()],
    wrong: [t("People or screens behind you"), wall() + CLUTTER + PASSERS + person()],
  },
  {
    title: t("Clothing"),
    right: [t("Plain, and different each time"), wall() + person({ shirt: "#78283c" })],
    wrong: [t("Patterns, or the colour of your skin"), wall() + person({ shirt: SKIN, pattern: STRIPES })],
  },
];

export default function guide() {
  /** @type {(tone: Tone, mark: IconName, verdict: string, example: string[]) => HTMLElement} */
  const example = (tone, mark, verdict, [caption, picture]) =>
    h(
      `figure.example${tone}`,
      svg("0 0 120 120", picture),
      h("span.verdict", { role: "img", "aria-label": verdict }, icon(mark)),
      h("figcaption", caption),
    );
  /** @param {(typeof TOPICS)[number]} topic */
  const topic = ({ title, right, wrong }) =>
    h(
      "section.card.stack",
      h("h2", title),
      h(".halves", example(".good", "check", t("Right"), right), example(".bad", "cross", t("Wrong"), wrong)),
    );
  return h(
    ".stack.medium",
    heading(t("Before you record")),
    h(".columns", TOPICS.map(topic)),
    link(t("I am ready"), may("record") ? "#/home" : "#/references", ".primary.large", "check"),
  );
}
