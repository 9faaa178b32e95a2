name: capacity
question: What is the highest rate that each model holds within the SLO, and what limits it?

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

# The pools are at their usual sizes, and threads-large shows what threads can do when that is not the limit.
gateways:
  - nethttp
  - fasthttp
  - workerpool
  - threads
  - {name: threads-large, model: threads, workers: 2000}
  - eventloop

load:
  search: true
  driver: native
  duration: 1500ms
  timeout: 1s

slo: {p99: 400ms, errors: 1%}
