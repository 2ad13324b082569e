// The causes that Node gives for a failed fetch.
const ERRNO = { ENETUNREACH: -101, ECONNREFUSED: -111, EHOSTUNREACH: -113 };
const CERTIFICATE_CODES = {
  "certificate has expired": "CERT_HAS_EXPIRED",
  "self-signed certificate in certificate chain": "SELF_SIGNED_CERT_IN_CHAIN",
  "self-signed certificate": "DEPTH_ZERO_SELF_SIGNED_CERT",
  "unable to get local issuer certificate": "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  mismatch: "ERR_TLS_CERT_ALTNAME_INVALID",
};

const errorWith = (message, details) => Object.assign(new Error(message), details);

class SocketError extends Error {
  name = "SocketError";
  code = "UND_ERR_SOCKET";
}

class ConnectTimeoutError extends Error {
  name = "ConnectTimeoutError";
  code = "UND_ERR_CONNECT_TIMEOUT";
}

const CAUSES = {
  refused: ({ message }) => new Error(message),
  request: ({ message }) => new Error(message),

  response({ code, message }) {
    if (code === "EBADMSG") return errorWith(message, { errno: -3, code: "Z_DATA_ERROR" });
    return new SocketError("other side closed");
  },

  lookup({ code }, { host: hostname }) {
    const details = { errno: -3008, code, syscall: "getaddrinfo", hostname };
    return errorWith(`getaddrinfo ${code} ${hostname}`, details);
  },

  connect({ code }, { host: address, port }) {
    if (code === "ETIMEDOUT") {
      const attempt = `attempted address: ${address}:${port}, timeout: 10000ms`;
      return new ConnectTimeoutError(`Connect Timeout Error (${attempt})`);
    }
    const details = { errno: ERRNO[code], code, syscall: "connect", address, port };
    return errorWith(`connect ${code} ${address}:${port}`, details);
  },

  tls({ message }) {
    const known = Object.keys(CERTIFICATE_CODES).find((words) => message.includes(words));
    return errorWith(message, { code: CERTIFICATE_CODES[known] ?? "ECONNRESET" });
  },
};

export const causeOf = (failure, hop) => CAUSES[failure.fault](failure, hop);
