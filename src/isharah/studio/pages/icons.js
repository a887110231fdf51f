import { svg } from "/static/dom.js";

/** @type {(x: number, y: number, r: number) => string} */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const PATHS = {
  book: "M12 6c-2-2-6-2-9-1v14c3-1 7-1 9 1 2-2 6-2 9-1V5c-3-1-7-1-9 1v14",
  camera: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  chart: "M5 20v-8M12 20V4M19 20V9",
  check: "M4 13l5 5L20 7",
  clock: `${ring(12, 12, 9)}M12 7v5l3 2`,
  cross: "M6 6l12 12M18 6L6 18",
  cut: `${ring(6, 6, 3)}${ring(6, 18, 3)}M8.5 8L20 19M8.5 16L20 5`,
  eye: `M2 12c5-9 15-9 20 0-5 9-15 9-20 0${ring(12, 12, 2.5)}`,
  flask: "M9 3h6M10 3v6l-6 11h16L14 9V3M7 15h10",
  frame: `M3 8V3h5M16 3h5v5M21 16v5h-5M8 21H3v-5${ring(12, 10, 2.5)}M7.5 17c1-4 8-4 9 0`,
  globe: `${ring(12, 12, 9)}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  hand: "M8 13V5.5a1.5 1.5 0 0 1 3 0V11V4a1.5 1.5 0 0 1 3 0v7V5.5a1.5 1.5 0 0 1 3 0V12V9a1.5 1.5 0 0 1 3 0v6c0 9-11 9-14 3l-2.5-4.5c-.5-2 2-2.5 3-1L8 14.5",
  home: "M3 11l9-8 9 8M5 10v10h5v-6h4v6h5V10",
  list: "M9 6h11M9 12h11M9 18h11M4 6h.1M4 12h.1M4 18h.1",
  pen: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  people: `${ring(9, 8, 3.5)}M2 20c1-7 13-7 14 0M16 5c4 1 4 5 0 6M19 15c2 1 3 3 3 5`,
  play: "M7 4l13 8-13 8z",
  plus: "M12 5v14M5 12h14",
  record: `${ring(12, 12, 9)}${ring(12, 12, 3)}${ring(12, 12, 1)}`,
  redo: "M20 4v5h-5M20 9a8.5 8.5 0 1 0 .5 5",
  shield: "M12 3l8 3v6c0 5-4 8-8 9-4-1-8-4-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  skeleton: `${ring(12, 4, 2.5)}M12 6.5V15l-4 7M12 15l4 7M12 9.5l5 1 3-5M12 9.5l-5 1-2 4${ring(20, 5.5, 0.7)}${ring(5, 14.5, 0.7)}`,
  stop: "M6 6h12v12H6z",
  sun: `${ring(12, 12, 4)}M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5L19 19M5 19l1.5-1.5M17.5 6.5L19 5`,
  undo: "M8 4L3 9l5 5M3 9h11a6 6 0 0 1 0 12h-3",
  upload: "M12 16V5M7 9l5-5 5 5M4 20h16",
  warning: "M12 3l10 18H2zM12 10v5M12 18v.1",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) => svg("0 0 24 24", `<path d="${PATHS[name]}"/>`, "icon");
