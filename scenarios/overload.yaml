name: overload
question: When load triples for three seconds, which design suffers least and recovers first?

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

# Both pools carry 2,000/s. threads queues the excess without bound; workerpool refuses what its queue cannot hold.
gateways:
  - threads
  - {name: workerpool, workers: 200, queue: 200}
  - eventloop

load:
  rates: [1200]
  driver: native
  duration: 14s
  timeout: 5s

events:
  - {at: 2s, for: 3s, set: {load.rate: 3600}}

rounds: 1
slo: {p99: 400ms, errors: 1%}
