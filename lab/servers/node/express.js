// @ts-check
import express from "express";
import { host, port, routes } from "./work.js";

// No other server hashes its replies or names itself.
const app = express().disable("etag").disable("x-powered-by");
app.get("/ping", (_request, reply) => void reply.type("text/plain").send("pong"));
for (const { path, type, answer } of routes) {
  app.get(path, (_request, reply) => answer((body) => void reply.type(type).send(body)));
}
// Connections sit idle while the other servers have their turns.
app.listen(port, host).keepAliveTimeout = 600_000;
