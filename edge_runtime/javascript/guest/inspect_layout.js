// Where `inspect` breaks lines, and how it sets long lists in columns.
import { widthOf } from "./inspect_text.js";

const GAP = ", ".length;
const MAX_UNGROUPED = 6;
const MAX_COLUMNS = 15;
const CHARACTER_ASPECT = 2.5;
const LINE_MARGIN = 10;

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// As many as make the block roughly square, if the entries are short and alike in width.
function columnCount(widths, entryCount, { breakLength, compact }, indent) {
  const total = sum(widths) + GAP * widths.length;
  const cell = widths.reduce((a, b) => Math.max(a, b), 0) + GAP;
  const alike = total / cell > 5 || cell - GAP <= 6;
  if (!alike || cell * 3 + indent >= breakLength) return 1;
  const effective = Math.max(cell - 3 - Math.sqrt(cell - total / entryCount), 1);
  const square = Math.round(Math.sqrt(CHARACTER_ASPECT * effective * widths.length) / effective);
  return Math.min(square, Math.floor((breakLength - indent) / cell), compact * 4, MAX_COLUMNS);
}

function inRows(entries, list, options, indent) {
  const cells = entries.length > options.maxArrayLength ? entries.slice(0, -1) : entries;
  const widths = cells.map(widthOf);
  const columns = columnCount(widths, entries.length, options, indent);
  if (columns <= 1) return entries;
  const columnWidths = new Array(columns).fill(0);
  widths.forEach((width, index) => {
    columnWidths[index % columns] = Math.max(columnWidths[index % columns], width);
  });
  const numeric = entries.every((_, index) => ["number", "bigint"].includes(typeof list[index]));
  const rows = [];
  for (let first = 0; first < cells.length; first += columns) {
    const row = cells.slice(first, first + columns).map((cell, column, { length }) => {
      const padding = " ".repeat(columnWidths[column] - widths[first + column]);
      if (column === length - 1) return numeric ? padding + cell : cell;
      return numeric ? `${padding}${cell}, ` : `${cell}, ${padding}`;
    });
    rows.push(row.join(""));
  }
  return [...rows, ...entries.slice(cells.length)];
}

/**
 * `list` is the value if the entries are its elements, and `height` is how many levels lie beneath
 * the last of them that was opened.
 */
export function layOut({ base, open, close, entries, list, height }, options, indent) {
  const lead = base ? `${base} ${open}` : open;
  let lines = entries;
  if (options.compact >= 1) {
    if (list && entries.length > MAX_UNGROUPED) lines = inRows(entries, list, options, indent);
    if (height < options.compact && lines.length === entries.length) {
      const joined = lines.join(", ");
      const length = joined.length + GAP + indent + open.length + base.length + LINE_MARGIN;
      if (length <= options.breakLength && !joined.includes("\n") && !base.includes("\n")) {
        return `${lead} ${joined} ${close}`;
      }
    }
  }
  const newline = `\n${" ".repeat(indent)}`;
  return `${lead}${newline}  ${lines.join(`,${newline}  `)}${newline}${close}`;
}
