// Looks up each record of a file with the generated layout.js: client.js PORT FILE.
const assert = require("node:assert/strict");
const { locate, shard } = require("./layout.js");

async function main() {
  assert.throws(() => shard(2 ** 53), TypeError);
  const server = require("node:net").connect(Number(process.argv[2]), "127.0.0.1");
  const replies = require("node:readline").createInterface({ input: server, crlfDelay: Infinity })[Symbol.asyncIterator]();
  const reply = async () => (await replies.next()).value;
  for (const line of require("node:fs").readFileSync(process.argv[3], "utf8").trimEnd().split("\n")) {
    const columns = line.split("\t");
    let words;
    try {
      words = locate(...columns);
    } catch (error) {
      assert(error instanceof RangeError);
      console.log("refused");
      continue;
    }
    const parts = ["*3\r\n$4\r\nHGET\r\n", ...words.flatMap((word) => [`$${word.length}\r\n`, word, "\r\n"])];
    server.write(Buffer.concat(parts.map((part) => Buffer.from(part))));
    console.log(`${shard(BigInt(columns[1]))} ${(await reply()) === "$-1" ? "missing" : await reply()}`);
  }
  server.end();
}

main();
