// The Web's classes and functions that the edge has as globals.
import { AbortController, AbortSignal } from "./abort.js";
import { markAsHavingState } from "./conformance.js";
import { DOMException } from "./dom_exception.js";
import { Event, EventTarget } from "./event_target.js";
import { fetch } from "./fetch.js";
import { Headers } from "./headers.js";
import * as streams from "./readable_stream.js";
import { Request } from "./request.js";
import { Response } from "./response.js";
import { structuredClone } from "./structured_clone.js";
import { URL } from "./url.js";
import { URLSearchParams } from "./url_search_params.js";
import { Crypto, crypto, CryptoKey, SubtleCrypto } from "./web_crypto.js";
import { setTag } from "./web_idl.js";

// describe_node.js names the same classes.
const CLASSES = {
  AbortController,
  AbortSignal,
  Crypto,
  CryptoKey,
  DOMException,
  Event,
  EventTarget,
  Headers,
  ReadableStream: streams.ReadableStream,
  ReadableStreamDefaultController: streams.ReadableStreamDefaultController,
  ReadableStreamDefaultReader: streams.ReadableStreamDefaultReader,
  Request,
  Response,
  SubtleCrypto,
  URL,
  URLSearchParams,
};

for (const [name, { prototype }] of Object.entries(CLASSES)) {
  setTag(prototype, name);
  markAsHavingState(prototype);
}

export const WEB_GLOBALS = { ...CLASSES, crypto, fetch, structuredClone };
