// A worker that triggers at a fixed rate, whatever the answers, so that it delays no timing of the main thread.
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";

const { urls, key, perSecond, seconds } = workerData;
const agent = new Agent({ keepAlive: true, maxSockets: 64 });
const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
const trigger = (url) =>
  new Promise((resolve, reject) =>
    request(url, { method: "POST", agent, headers }, (answer) =>
      resolve(answer.resume().statusCode),
    )
      .on("error", reject)
      .end('{"event_name": "flood", "payload": {}}'),
  );

const [start, answers] = [performance.now(), []];
while (answers.length < perSecond * seconds) {
  const wait = start + (answers.length * 1000) / perSecond - performance.now();
  if (wait > 0) await sleep(wait);
  answers.push(trigger(urls[answers.length % urls.length]));
}
const accepted = (await Promise.all(answers)).filter((status) => status === 200).length;
parentPort.postMessage({
  sent: answers.length,
  accepted,
  took: (performance.now() - start) / 1000,
});
