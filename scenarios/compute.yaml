name: compute
question: Does one event loop lose to threads when requests mostly compute, and from how much work?

backends:
  - {name: validate, delay: 1ms}
  - {name: enrich, delay: 1ms}
  - {name: store, delay: 1ms}

# one-loop is Node's design. The others use every CPU that they are given.
gateways:
  - {name: one-loop, model: eventloop, loops: 1}
  - eventloop
  - threads

load:
  users: [64]
  driver: native
  duration: 1s
  warmup: 500ms
  # The cheap request does no work and calls no backend, so its latency is the time spent queued behind the others.
  targets:
    - {name: ingest, batch: true, weight: 9}
    - {name: cheap, url: /cheap, expect: {status: 404}}

sweep:
  work: [0, 30, 100, 300, 3000]

rounds: 6
# Shared below four cores, where a gateway would otherwise have one core and nothing to gain from a second thread.
cpus: auto
