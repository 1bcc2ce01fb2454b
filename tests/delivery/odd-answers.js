// Answers that real servers give, a byte a character. Each is `[what, bytes, expectations]`:
//   body    what must be stored of it
//   reused  whether the connection may carry the next request; by default it may not
//   closes  the server hangs up after it
//   beyond  curl may refuse it, depending on its release; we do not

const OK = "HTTP/1.1 200 OK\r\n";
const END = "Content-Length: 2\r\n\r\nok";
const CHUNKED = `${OK}Transfer-Encoding: chunked\r\n\r\n`;
const plain = { body: "ok", reused: true };
const doubtful = { body: "ok" };
const closed = { body: "ok", closes: true };
const beyond = { beyond: true };

const lines = (count, length) => `X-Filler: ${"x".repeat(length)}\r\n`.repeat(count);

export const ANSWERS = [
  ["nothing odd", OK + END, plain],
  ["no reason phrase", `HTTP/1.1 200\r\n${END}`, plain],
  ["an empty reason phrase", `HTTP/1.1 200 \r\n${END}`, plain],
  ["a reason phrase in Latin-1", `HTTP/1.1 200 Tr\xe8s bien\x01\r\n${END}`, plain],
  ["no space before the reason phrase", `HTTP/1.1 200OK\r\n${END}`, { ...plain, ...beyond }],
  ["two spaces before the status", `HTTP/1.1  200  OK\r\n${END}`, { ...plain, ...beyond }],
  ["a status that nobody defined", `HTTP/1.1 299 Fine\r\n${END}`, plain],
  ["a version in lower case", `http/1.1 200 OK\r\n${END}`, { ...doubtful, ...beyond }],
  ["HTTP/2 as its version", `HTTP/2 200\r\n${END}`, { ...doubtful, ...beyond }],
  ["HTTP/1 as its version", `HTTP/1 200 OK\r\n${END}`, { ...doubtful, ...beyond }],
  ["HTTP/1.0", `HTTP/1.0 200 OK\r\n${END}`, doubtful],
  ["HTTP/1.0 with keep-alive", `HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n${END}`, plain],
  ["an empty line first", `\r\n${OK}${END}`, { ...doubtful, ...beyond }],
  ["a byte-order mark first", `\xef\xbb\xbf${OK}${END}`, { ...plain, ...beyond }],
  ["lines that end in LF alone", "HTTP/1.1 200 OK\nContent-Length: 2\n\nok", plain],
  [
    "lines that end in CR CR LF",
    "HTTP/1.1 200 OK\r\r\nContent-Length: 2\r\r\n\r\r\nok",
    { ...plain, ...beyond },
  ],
  ["a status line and no more", OK, { body: "", closes: true, ...beyond }],
  ["a status line without its end", "HTTP/1.1 200 OK", { body: "", closes: true, ...beyond }],
  ["headers without their end", `${OK}Server: x\r\n`, { body: "", closes: true, ...beyond }],
  ["its status line twice", OK + OK + END, { ...doubtful, ...beyond }],

  ["100 Continue first", `HTTP/1.1 100 Continue\r\n\r\n${OK}${END}`, plain],
  [
    "102 and 103 first",
    `HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n${OK}${END}`,
    plain,
  ],

  ["120 headers", OK + lines(120, 1) + END, plain],
  ["200 KB of headers", OK + lines(2000, 90) + END, plain],
  ["a header of 90 KB", OK + lines(1, 90_000) + END, doubtful],
  ["a folded header", `${OK}X-A: 1\r\n\t2\r\n${END}`, doubtful],
  ["a space before a colon", `${OK}X-A : 1\r\n${END}`, doubtful],
  ["a space and brackets in a name", `${OK}X Powered (By): 1\r\n${END}`, plain],
  ["a header without a name", `${OK}: 1\r\n${END}`, plain],
  ["a header without a colon", `${OK}PHP Warning\r\n${END}`, { ...doubtful, ...beyond }],
  ["control characters in a value", `${OK}Set-Cookie: a=\x01\x7f\r\n${END}`, plain],
  ["a NUL in a value", `${OK}X-A: \x00\r\n${END}`, { ...plain, ...beyond }],
  ["Connection: close, and no close", `${OK}Connection: close\r\n${END}`, doubtful],
  ["an offer to upgrade", `${OK}Upgrade: h2,h2c\r\nConnection: Upgrade\r\n${END}`, plain],

  ["no length", `${OK}\r\nok`, closed],
  ["a length with a unit", `${OK}Content-Length: 2 bytes\r\n\r\nok`, { ...doubtful, ...beyond }],
  ["a padded length", `${OK}Content-Length:\t002   \r\n\r\nok`, plain],
  ["the same length twice", `${OK}Content-Length: 2\r\n${END}`, plain],
  ["a list of lengths", `${OK}Content-Length: 2, 2\r\n\r\nok`, doubtful],
  ["lengths that conflict", `${OK}Content-Length: 0\r\n${END}`, { ...doubtful, ...beyond }],
  ["a negative length", `${OK}Content-Length: -1\r\n\r\nok`, { ...closed, ...beyond }],
  ["an empty length", `${OK}Content-Length:\r\n\r\nok`, { ...closed, ...beyond }],
  ["a length past any integer", `${OK}Content-Length: ${"9".repeat(30)}\r\n\r\nok`, closed],
  ["a length that is too short", `${OK}${END}ay`, doubtful],
  ["a length that is too long", `${OK}Content-Length: 9\r\n\r\nok`, closed],
  ["a second answer behind it", `${OK}${END}HTTP/1.1 500 No\r\n${END}`, doubtful],
  ["204", "HTTP/1.1 204 No Content\r\n\r\n", { body: "", reused: true }],
  ["204 with a body", `HTTP/1.1 204 No Content\r\n${END}`, { body: "" }],
  [
    "204 that announces chunks",
    "HTTP/1.1 204 No Content\r\nTransfer-Encoding: chunked\r\n\r\n",
    { body: "" },
  ],

  ["chunks", `${CHUNKED}1\r\no\r\n1\r\nk\r\n0\r\n\r\n`, plain],
  ["chunks with extensions and trailers", `${CHUNKED}02;a=b\r\nok\r\n0\r\nX-A: 1\r\n\r\n`, plain],
  ["chunks with padded sizes and LF alone", `${CHUNKED}2  \nok\n0\n\n`, plain],
  ["chunks without the last", `${CHUNKED}2\r\nok\r\n`, closed],
  ["a chunk longer than it says", `${CHUNKED}2\r\nokay\r\n0\r\n\r\n`, doubtful],
  ["chunks announced and not made", `${CHUNKED}ok`, closed],
  [
    "chunks and a length",
    `${OK}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n`,
    doubtful,
  ],
  [
    "chunks announced twice",
    `${OK}Transfer-Encoding: chunked, chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n`,
    { ...doubtful, ...beyond },
  ],
  ["the transfer encoding identity", `${OK}Transfer-Encoding: identity\r\n${END}`, closed],
  ["a content encoding that is a charset", `${OK}Content-Encoding: UTF-8\r\n${END}`, plain],
];
