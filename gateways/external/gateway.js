// The ingest and proxy flows on Node's own http module, with one process per CPU.
'use strict';
const cluster = require('node:cluster');
const { createHash } = require('node:crypto');
const http = require('node:http');

const env = process.env;
const rounds = Number(env.GATEWAY_WORK ?? 0);
// By default an agent keeps only 256 idle sockets per host.
const agent = new http.Agent({ keepAlive: true, maxFreeSockets: Infinity, timeout: 10_000 });
const backends = env.GATEWAY_BACKENDS.split(',').map((text) => {
  const url = new URL(text);
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port), authority: url.host, path: url.pathname };
});

function collect(stream, done) {
  const chunks = [];
  stream.on('data', (chunk) => chunks.push(chunk));
  stream.on('end', () => done(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
}

function fail(response, status) {
  if (!response.headersSent) response.writeHead(status, ['Content-Length', '0']).end();
}

// Headers go as flat arrays, which Node writes without building a table.
function call(backend, method, path, headers, body, response, done) {
  headers.push('Host', backend.authority, 'Content-Length', String(body.length));
  const request = http.request({ agent, host: backend.host, port: backend.port, method, path, headers }, (reply) => {
    reply.on('error', () => fail(response, 502));
    collect(reply, (replyBody) => done(reply, replyBody));
  });
  request.on('timeout', () => {
    fail(response, 504);
    request.destroy();
  });
  request.on('error', () => fail(response, 502));
  request.end(body);
}

function work(batch) {
  let digest = Buffer.alloc(0);
  for (let i = 0; i < rounds; i++) digest = createHash('sha256').update(digest).update(batch).digest();
  return digest.toString('hex');
}

function ingest(request, response, batch) {
  if (request.method !== 'POST' || request.url !== '/ingest') return fail(response, 404);
  const headers = rounds > 0 ? ['X-Work', work(batch)] : [];
  const next = (position, receipt = '') => {
    const backend = backends[position];
    call(backend, 'POST', backend.path, ['Content-Type', 'application/json', 'X-Receipt', receipt], batch, response, (reply, body) => {
      if (reply.statusCode < 200 || reply.statusCode > 299) return fail(response, 502);
      if (position + 1 < backends.length) return next(position + 1, reply.headers['x-receipt']);
      headers.push('Content-Type', 'application/json', 'Content-Length', String(body.length), 'X-Receipt', reply.headers['x-receipt'] ?? '');
      response.writeHead(reply.statusCode, headers).end(body);
    });
  };
  next(0, request.headers['x-receipt']);
}

const hopByHop = new Set(['connection', 'content-length', 'expect', 'host', 'keep-alive', 'te', 'trailer', 'transfer-encoding', 'upgrade']);

function endToEnd(raw) {
  const kept = [];
  for (let i = 0; i < raw.length; i += 2) {
    if (!hopByHop.has(raw[i].toLowerCase())) kept.push(raw[i], raw[i + 1]);
  }
  return kept;
}

function proxy(request, response, body) {
  const headers = endToEnd(request.rawHeaders);
  headers.push('X-Forwarded-For', request.socket.remoteAddress ?? '');
  call(backends[0], request.method, request.url, headers, body, response, (reply, replyBody) => {
    const replyHeaders = endToEnd(reply.rawHeaders);
    if (replyBody.length > 0) replyHeaders.push('Content-Length', String(replyBody.length));
    response.writeHead(reply.statusCode, replyHeaders).end(replyBody);
  });
}

const cpus = Number(env.GATEWAY_CPUS ?? 1);
if (cpus > 1 && cluster.isPrimary) {
  for (let i = 0; i < cpus; i++) cluster.fork();
} else {
  const flow = env.GATEWAY_FLOW === 'proxy' ? proxy : ingest;
  const listen = new URL(`http://${env.GATEWAY_LISTEN}`);
  http
    .createServer({ keepAliveTimeout: 75_000 }, (request, response) => collect(request, (body) => flow(request, response, body)))
    .listen({ host: listen.hostname, port: Number(listen.port), backlog: 4096 });
}
