name: concurrency
question: What do 10 to 5,000 concurrent users cost each model, in latency and memory?

backends:
  - {name: validate, delay: {min: 100ms, max: 300ms}}
  - {name: enrich, delay: {min: 200ms, max: 800ms}}
  - {name: store, delay: {min: 200ms, max: 400ms}}

gateways:
  - nethttp
  - fasthttp
  - {name: workerpool, workers: 5000}
  - {name: threads, workers: 5000}
  - eventloop

load:
  users: [10, 100, 1000, 5000]
  driver: native
  duration: 2s
  warmup: 3s
  timeout: 5s

rounds: 1
slo: {p99: 2s, errors: 1%}
