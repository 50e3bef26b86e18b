// @ts-check
// The routes that the Go servers have, read from the file that the lab writes.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";

/** @typedef {{path: string, type: string, delayMs: number, bodies: string[]}} RouteData */
/** @typedef {{path: string, type: string, answer: (send: (body: Buffer) => void) => void}} Route */

const { values } = parseArgs({ options: { port: { type: "string" }, routes: { type: "string" } } });

/** @type {string} */
export const host = "127.0.0.1";

/** @type {number} */
export const port = Number(values.port);

/** @type {RouteData[]} */
const data = JSON.parse(readFileSync(String(values.routes), "utf8"));

/** @type {Route[]} */
export const routes = data.map(({ path, type, delayMs, bodies }) => {
  const buffers = bodies.map((body) => Buffer.from(body));
  /** @returns {Buffer} */
  const pick = () => buffers[Math.floor(Math.random() * buffers.length)];
  return { path, type, answer: delayMs > 0 ? (send) => void setTimeout(send, delayMs, pick()) : (send) => send(pick()) };
});
