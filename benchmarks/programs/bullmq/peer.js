// BullMQ's job schedulers. `work` is a worker, and `place` makes the herd that a file names due daily.

import { readFileSync } from "node:fs";
import { Agent, request } from "node:http";

import { Queue, Worker } from "bullmq";

const QUEUE = "herd";
const CONCURRENCY = 100;
const DAY_MS = 86_400_000;

const redis = new URL(process.env.REDIS_URL);
const connection = { host: redis.hostname, port: Number(redis.port), db: Number(redis.pathname.slice(1)) };
// Cheaper than fetch.
const agent = new Agent({ keepAlive: true });

function post({ data: { url, name, slot } }) {
  return new Promise((resolve, reject) => {
    const options = { method: "POST", agent, headers: { "Content-Type": "application/json" } };
    request(url, options, (reply) => reply.on("end", resolve).on("error", reject).resume())
      .on("error", reject)
      .end(JSON.stringify({ name, slot }));
  });
}

async function work() {
  await new Worker(QUEUE, post, { connection, concurrency: CONCURRENCY }).waitUntilReady();
  console.log("Ready");
}

async function place(orders) {
  const { url, names, slot } = JSON.parse(readFileSync(orders));
  const queue = new Queue(QUEUE, { connection });
  // An interval spares the workers the parsing of a cron pattern for each job.
  const daily = { every: DAY_MS, startDate: slot * 1000 };
  const opts = { removeOnComplete: true };
  await Promise.all(names.map((name) => queue.upsertJobScheduler(name, daily, { data: { url, name, slot }, opts })));
  await queue.close();
}

const [command, orders] = process.argv.slice(2);
await { work, place }[command](orders);
