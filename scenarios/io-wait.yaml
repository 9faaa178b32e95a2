name: io-wait
question: Does an event loop beat blocking threads when requests mostly wait, and from what wait?

backends:
  - {name: validate}
  - {name: enrich}
  - {name: store}

# threads has the usual pool. threads-large has one that is never the limit: 2,000/s × 0.5 s = 1,000 in flight.
gateways:
  - threads
  - {name: threads-large, model: threads, workers: 1200}
  - eventloop

load:
  rates: [2000]
  driver: native
  duration: 1s
  warmup: 600ms
  timeout: 2s

# Each of the three waits this long, so a request waits from 0 to 500 ms.
sweep:
  backends.*.delay: [0, 1ms, 10ms, 50ms, 167ms]

rounds: 6
slo: {p99: 1s, errors: 1%}
