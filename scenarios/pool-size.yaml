name: pool-size
question: How many workers does a pool need for 2,000 requests a second that wait 100 ms, and what does a larger one cost?

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

gateways: [workerpool, threads]

load:
  rates: [2000]
  driver: native
  timeout: 2s

sweep:
  gateways.*.workers: [100, 175, 225, 400, 1600, 6400]

rounds: 1
slo: {p99: 400ms, errors: 1%}
