// @ts-check
import Fastify from "fastify";
import { host, port, routes } from "./work.js";

const app = Fastify({ keepAliveTimeout: 600_000 });
app.get("/ping", (_request, reply) => void reply.send("pong"));
for (const { path, type, answer } of routes) {
  app.get(path, (_request, reply) => answer((body) => void reply.type(type).send(body)));
}
await app.listen({ host, port });
