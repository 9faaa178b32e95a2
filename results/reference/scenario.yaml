name: ingest
question: Which concurrency model carries a three-call ingest flow at the least cost?
flow: ingest
backends:
  - name: validate
    delay:
      dist: fixed
      value: 20ms
  - name: enrich
    delay:
      dist: lognormal
      median: 45ms
      p99: 120ms
  - name: store
    delay:
      dist: fixed
      value: 30ms
batch:
  documents: 4
  size: 256B
gateways:
  - name: nethttp
    model: nethttp
    upstream: http1
  - name: fasthttp
    model: fasthttp
    upstream: http1
  - name: workerpool
    model: workerpool
    upstream: http1
    workers: 400
    queue: 1024
  - name: threads
    model: threads
    upstream: http1
    workers: 400
  - name: eventloop
    model: eventloop
    upstream: http1
load:
  rates: [500, 2000]
  curve: [1000, 3000, 4300, 5000]
  arrivals: constant
  duration: 2s
  warmup: 1s
  timeout: 3s
  driver: vegeta
rounds: 6
seed: 1
slo:
  p99: 400ms
  errors: 1%
cpus:
  mode: split
