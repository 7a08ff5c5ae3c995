// Answers each line of a file with the generated layout.js. tests/support/clients.rs has the format.
const layout = require("./layout.js");

const servers = new Map();

function connect(port) {
  const socket = require("node:net").connect(Number(port), "127.0.0.1");
  const chunks = socket[Symbol.asyncIterator]();
  let unread = Buffer.alloc(0);
  async function take(end) {
    while (end() < 0 || unread.length < end() + 2) unread = Buffer.concat([unread, (await chunks.next()).value]);
    const taken = unread.subarray(0, end());
    unread = unread.subarray(taken.length + 2);
    return taken;
  }
  async function read() {
    const line = `${await take(() => unread.indexOf("\r\n"))}`;
    const [number, items] = [Number(line.slice(1)), []];
    if (line[0] === ":") return number;
    if (number < 0) return null;
    if (line[0] === "$") return take(() => number);
    while (items.length < number) items.push(await read());
    return items;
  }
  return { socket, read };
}

function asText(reply) {
  if (Array.isArray(reply)) return reply.map(asText);
  return Buffer.isBuffer(reply) && !`${reply}`.includes("\ufffd") ? `${reply}` : reply;
}

function shown(answer) {
  if (Buffer.isBuffer(answer)) return `x${answer.toString("hex")}`;
  if (Array.isArray(answer)) return `[${answer.map(shown)}]`;
  if (answer === null) return "none";
  if (typeof answer !== "object") return `${answer}`.replace("Infinity", "inf");
  const pair = ([name, value]) => `${Buffer.from(name).toString("hex")}=${value.toString("hex")}`;
  return `{${Object.entries(answer).map(pair).sort()}}`;
}

async function ask(port, name, command, ...cells) {
  const columns = cells.map((cell) => Buffer.from(cell, "hex"));
  const located = layout[name](...columns);
  if (!command) return shown(located);
  if (!servers.has(port)) servers.set(port, connect(port));
  const [server, [verb, ...rest]] = [servers.get(port), command.split(" ")];
  const words = [verb, ...located, ...rest];
  const parts = [`*${words.length}\r\n`, ...words.flatMap((word) => [`$${word.length}\r\n`, word, "\r\n"])];
  server.socket.write(Buffer.concat(parts.map((part) => Buffer.from(part))));
  const reply = await server.read();
  const forms = [reply, asText(reply)];
  if (verb === "HGETALL") {
    const pairs = (flat) => flat.flatMap((item, at) => (at % 2 ? [[flat[at - 1], item]] : []));
    forms.push(new Map(pairs(reply)), Object.fromEntries(pairs(asText(reply))));
  }
  if (verb === "HMGET") forms.push(new Map(reply.map((value, at) => [located[at + 1], value])));
  if (verb === "SISMEMBER") forms.push(reply === 1);
  if (verb === "ZSCORE" && reply) forms.push(Number(`${reply}`.replace("inf", "Infinity")));
  const answer = layout[name.replace("locate", "answer")];
  return [...new Set(forms.map((form) => shown(answer(form, ...columns))))].join(" or ");
}

async function main() {
  if (layout.shard) require("node:assert").throws(() => layout.shard(2 ** 53), TypeError);
  for (const line of require("node:fs").readFileSync(process.argv[2], "utf8").split("\n").slice(0, -1)) {
    const trouble = (error) => ({ RangeError: "refused", TypeError: "misfit" })[error.name] ?? error;
    console.log(await ask(...line.split("\t")).catch(trouble));
  }
  servers.forEach((server) => server.socket.destroy());
}

main();
