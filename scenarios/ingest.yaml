name: ingest
question: Which concurrency model carries a three-call ingest flow at the least cost?

# Each request is posted to these mocks in turn. Together they hold it for about 100 ms.
backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: {dist: lognormal, median: 45ms, p99: 120ms}}
  - {name: store, delay: 30ms}

batch: {documents: 4, size: 256B}

# 2,000 requests a second keep about 200 in flight, so pools of 400 are not the limit there.
# They give out at 400 / 0.1 s = 4,000 a second, which the curve passes.
gateways:
  - nethttp
  - fasthttp
  - {name: workerpool, workers: 400}
  - {name: threads, workers: 400}
  - eventloop

load:
  rates: [500, 2000]              # requests a second, in every round
  curve: [1000, 3000, 4300, 5000] # once each, to draw the curves
  duration: 2s
  warmup: 1s
  timeout: 3s

rounds: 6
slo: {p99: 400ms, errors: 1%} # what it means to carry a load
