name: brownout
question: When one backend slows to two seconds, what do a call limit and a circuit breaker save?

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

gateways:
  - threads
  - {name: threads-limit, model: threads, backend_limit: 100}
  - {name: threads-breaker, model: threads, timeout: 500ms, breaker: {}}
  - eventloop

load:
  rates: [1000]
  driver: native
  duration: 13s
  # The cheap request calls no backend, so it shows what the slow one does to everything else.
  targets:
    - {name: ingest, batch: true, weight: 9}
    - {name: cheap, url: /cheap, expect: {status: 404}}

events:
  - {at: 2s, for: 3s, set: {backends.store.delay: 2s}}

rounds: 1
slo: {p99: 400ms, errors: 1%}
