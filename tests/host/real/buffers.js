// Work for Node: two threads compress and hash buffers, with enough garbage for the collector to run.
const {createHash} = require('crypto');
const {promisify} = require('util');
const {Worker, isMainThread, parentPort} = require('worker_threads');
const zlib = require('zlib');

const recent = new Map();  // stays to the exit, where only V8's own heap knows of these buffers

async function work() {
  const hash = createHash('sha1');
  for (let turn = 0; turn < 120; turn++) {
    const records = Array.from({length: 500}, (_, id) => ({id, text: `word${(id * turn) % 977}`}));
    const packed = await promisify(zlib.gzip)(Buffer.from(JSON.stringify(records)), {level: 1});
    hash.update(zlib.gunzipSync(packed));
    recent.set(turn % 32, new Uint32Array(new ArrayBuffer(256 << 10)).fill(turn));
  }
  return new Uint8Array(hash.digest());
}

async function main() {
  const theirs = new Promise((resolve) => new Worker(__filename).once('message', resolve));
  for (const digest of await Promise.all([work(), theirs])) console.log(Buffer.from(digest).toString('hex'));
}

if (isMainThread)
  main();
else
  work().then((digest) => parentPort.postMessage(digest, [digest.buffer]));
