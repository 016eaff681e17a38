// Worker threads, and the pool behind zlib and crypto.
const { Worker } = require('worker_threads');
const { promisify } = require('util');
const deflate = promisify(require('zlib').deflate), derive = promisify(require('crypto').pbkdf2);

const source = `const kept = []; for (let i = 0; i < 3e5; i++) kept.push({ i });
                require('worker_threads').parentPort.postMessage(kept.length);`;
const jobs = [0, 1, 2].flatMap((n) => [
    new Promise((resolve) => new Worker(source, { eval: true }).on('message', resolve)),
    deflate(Buffer.alloc(1 << 20, n)).then((packed) => packed.length),
    derive('word', `${n}`, 1000, 8, 'sha256').then((key) => key.toString('hex')),
]);
Promise.all(jobs).then(console.log);
