// Buffer.
import { kindOf } from "./classes.js";
import { install } from "./conformance.js";
import { encodingNamed, isEncoding } from "./encodings.js";
import { lacks, unsupported } from "./engine.js";
import { inspect } from "./inspect.js";
import { plural } from "./inspect_text.js";

const BYTES_SHOWN = 50;
const { fill, subarray } = Uint8Array.prototype;
const latin1 = encodingNamed("latin1");

class Bytes extends Uint8Array {}

export function Buffer() {
  lacks("the deprecated Buffer constructor");
}
Object.setPrototypeOf(Buffer, Uint8Array);
Buffer.prototype = Bytes.prototype;
install(Buffer.prototype, { constructor: Buffer });
install(Buffer, { [Symbol.species]: Bytes });

/** A Buffer over the same memory. */
export const toBuffer = (bytes) => new Bytes(bytes.buffer, bytes.byteOffset, bytes.length);

const requireBytes = (value) => (value instanceof Uint8Array ? value : unsupported("Buffer"));

export const bytesFrom = (value, encoding) =>
  typeof value === "string"
    ? encodingNamed(encoding ?? undefined).encode(value)
    : requireBytes(value);

function within(value, most) {
  return Number.isInteger(value) && value >= 0 && value <= most ? value : unsupported("Buffer");
}

function compare(left, right) {
  const shared = Math.min(requireBytes(left).length, requireBytes(right).length);
  for (let index = 0; index < shared; index++) {
    if (left[index] !== right[index]) return left[index] < right[index] ? -1 : 1;
  }
  return Math.sign(left.length - right.length);
}

function search(buffer, method, value, offset, encoding) {
  if (typeof offset === "string") return search(buffer, method, value, undefined, offset);
  const sought = typeof value === "number" ? Uint8Array.of(value) : bytesFrom(value, encoding);
  const start = offset < 0 ? offset + buffer.length : offset;
  if (start < 0 || encodingNamed(encoding) === encodingNamed("utf16le")) {
    unsupported("Buffer.indexOf");
  }
  if (sought.length === 1) {
    return Uint8Array.prototype[method].call(
      buffer,
      sought[0],
      ...(start === undefined ? [] : [start]),
    );
  }
  return latin1.decode(buffer)[method](latin1.decode(sought), start);
}

const allocate = (size) => new Bytes(within(size, 2 ** 31));

Object.assign(Buffer, {
  isEncoding,
  compare,
  isBuffer: (value) => value instanceof Buffer,
  allocUnsafe: (size) => allocate(size),
  alloc: (size, value, encoding) => (value ? allocate(size).fill(value, encoding) : allocate(size)),
  byteLength: (value, encoding) =>
    typeof value === "string"
      ? bytesFrom(value, encoding).length
      : value.byteLength ?? unsupported("Buffer.byteLength"),
  from(value, encodingOrOffset, length) {
    if (typeof value === "string") {
      return toBuffer(
        bytesFrom(value, typeof encodingOrOffset === "string" ? encodingOrOffset : "utf8"),
      );
    }
    const kind = kindOf(value);
    if (kind === "ArrayBuffer") return new Bytes(value, encodingOrOffset, length);
    if (kind === "Array" || kind === "TypedArray") return new Bytes(value);
    return value?.type === "Buffer" && Array.isArray(value.data)
      ? new Bytes(value.data)
      : unsupported("Buffer.from");
  },
  concat(list, length) {
    const total = list.reduce((sum, piece) => sum + requireBytes(piece).length, 0);
    const joined = allocate(list.length ? (length ?? total) : 0);
    let offset = 0;
    for (const piece of list) offset += Buffer.prototype.copy.call(piece, joined, offset);
    return joined;
  },
});

Object.assign(Buffer.prototype, {
  toString(encoding, start = 0, end = this.length) {
    return encodingNamed(encoding).decode(
      subarray.call(this, Math.max(0, start), Math.max(0, end)),
    );
  },
  toJSON() {
    return { type: "Buffer", data: [...this] };
  },
  subarray(start, end) {
    return subarray.call(this, start, end);
  },
  slice(start, end) {
    return subarray.call(this, start, end);
  },
  equals(other) {
    return compare(this, other) === 0;
  },
  compare(other, ...range) {
    return range.length ? unsupported("Buffer.compare") : compare(this, other);
  },
  indexOf(value, offset, encoding) {
    return search(this, "indexOf", value, offset, encoding);
  },
  lastIndexOf(value, offset, encoding) {
    return search(this, "lastIndexOf", value, offset, encoding);
  },
  includes(value, offset, encoding) {
    return this.indexOf(value, offset, encoding) >= 0;
  },
  copy(target, offset = 0, start = 0, end = this.length) {
    const room = requireBytes(target).length - within(offset, target.length);
    const last = Math.min(within(end, Infinity), within(start, this.length) + room);
    const piece = subarray.call(this, start, last);
    target.set(piece, offset);
    return piece.length;
  },
  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [start = 0, end = this.length] = rest;
    const span = subarray.call(this, within(start, this.length), within(end, this.length));
    if (typeof value === "number") fill.call(span, value);
    else {
      const pattern = bytesFrom(value, encoding);
      if (!pattern.length) unsupported("Buffer.fill");
      for (let index = 0; index < span.length; index++) {
        span[index] = pattern[index % pattern.length];
      }
    }
    return this;
  },
  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [offset = 0, length = this.length] = rest;
    const bytes = typeof text === "string"
      ? bytesFrom(text, encoding)
      : unsupported("Buffer.write");
    const room = Math.min(within(length, this.length), this.length - within(offset, this.length));
    if (bytes.length > room && bytes.length !== text.length) unsupported("Buffer.write");
    this.set(bytes.subarray(0, room), offset);
    return Math.min(room, bytes.length);
  },
  [inspect.custom]() {
    if (Object.keys(this).length > this.length) {
      lacks("the printed form of a Buffer with properties");
    }
    const shown = this.toString("hex", 0, BYTES_SHOWN).replace(/..(?!$)/g, "$& ");
    const omitted = this.length - BYTES_SHOWN;
    return `<Buffer ${shown}${omitted > 0 ? ` ... ${plural(omitted, "more byte")}` : ""}>`;
  },
});

// readUInt16LE, writeDoubleBE and their kin.
function addNumberMethods(name, type, size, order) {
  const viewAt = (buffer, offset) =>
    new DataView(buffer.buffer, buffer.byteOffset + within(offset, buffer.length - size), size);
  const range = type.includes("Big") ? 2n ** 64n : 2 ** (8 * size);
  const least = type.includes("Int") ? -range / (type.includes("Big") ? 2n : 2) : range - range;
  Buffer.prototype[`read${name}${order}`] = function (offset = 0) {
    return viewAt(this, offset)[`get${type}`](0, order === "LE");
  };
  Buffer.prototype[`write${name}${order}`] = function (value, offset = 0) {
    const fits = type.includes("Float") || (value >= least && value < least + range);
    if (!fits) unsupported(`Buffer.write${name}${order}`);
    viewAt(this, offset)[`set${type}`](0, value, order === "LE");
    return offset + size;
  };
}

for (const sign of ["Int", "Uint"]) {
  for (const type of [`${sign}8`, `${sign}16`, `${sign}32`, `Big${sign}64`]) {
    const size = globalThis[`${type}Array`].BYTES_PER_ELEMENT;
    for (const order of size === 1 ? [""] : ["LE", "BE"]) {
      addNumberMethods(type, type, size, order);
      addNumberMethods(type.replace("Uint", "UInt"), type, size, order);
    }
  }
}
for (const order of ["LE", "BE"]) {
  addNumberMethods("Float", "Float32", 4, order);
  addNumberMethods("Double", "Float64", 8, order);
}
