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

events:
  - {at: 2s, for: 3s, set: {backends.store.delay: 2s}}

rounds: 1
slo: {p99: 400ms, errors: 1%}
