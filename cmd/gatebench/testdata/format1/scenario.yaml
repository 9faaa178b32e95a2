name: format1
flow: ingest
backends:
  - name: a
    delay:
      dist: fixed
      value: 5ms
    faults:
      error: 2%
batch:
  documents: 4
  size: 256B
gateways:
  - name: threads
    model: threads
    upstream: http1
    workers: 200
  - name: two
    model: eventloop
    upstream: http1
    replicas: 2
load:
  rates: [100]
  arrivals: constant
  duration: 1s
  warmup: 200ms
  timeout: 3s
  driver: vegeta
  targets:
    - name: ingest
      batch: true
    - name: cheap
      url: /x
      expect:
        status: [404]
rounds: 1
seed: 1
slo:
  errors: 1%
events:
  - at: 500ms
    for: 200ms
    set:
      backends.a.delay: 20ms
sweep: {work: [1]}
cpus:
  mode: split
