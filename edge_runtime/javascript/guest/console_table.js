// The text of console.table.
import { isObject, kindOf } from "./classes.js";
import { unsupported } from "./engine.js";
import { inspect } from "./inspect.js";
import { widthOf } from "./inspect_text.js";

function cellFor(value) {
  const isLarge = isObject(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  const text = inspect(value, {
    depth: isLarge ? -1 : 0,
    maxArrayLength: 3,
    breakLength: Infinity,
  });
  return text.includes("\n") ? unsupported("console.table") : text;
}

function columnsOf(data, wanted) {
  const indices = Object.keys(data);
  const named = Object.create(null);
  const values = [];
  indices.forEach((index, row) => {
    const item = data[index];
    if (!wanted && !isObject(item)) {
      values[row] = cellFor(item);
      return;
    }
    for (const key of wanted ?? Object.keys(item)) {
      named[key] ??= [];
      named[key][row] = isObject(item) && Object.hasOwn(item, key) ? cellFor(item[key]) : "";
    }
  });
  const columns = [["(index)", indices], ...Object.entries(named)];
  return values.length ? [...columns, ["Values", values]] : columns;
}

export function table(data, wanted) {
  if (!["Object", "Array"].includes(kindOf(data)) || !Array.isArray(wanted ?? [])) {
    unsupported("console.table");
  }
  const columns = columnsOf(data, wanted).map(([heading, cells]) => [heading, ...cells]);
  const widths = columns.map((cells) => Math.max(...cells.map((cell = "") => widthOf(cell))));
  const rule = (left, middle, right) =>
    left + widths.map((width) => "─".repeat(width + 2)).join(middle) + right;
  const [heading, ...rows] = columns[0].map((_, row) => {
    const padded = columns.map(({ [row]: cell = "" }, column) => {
      return cell + " ".repeat(widths[column] - widthOf(cell));
    });
    return `│ ${padded.join(" │ ")} │`;
  });
  return [rule("┌", "┬", "┐"), heading, rule("├", "┼", "┤"), ...rows, rule("└", "┴", "┘")].join(
    "\n",
  );
}
