name: batch-size
question: How do CPU and memory grow as a batch goes from 1 KB to 1 MB?

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

batch: {documents: 4}

load:
  rates: [100]
  driver: native
  warmup: 500ms

sweep:
  batch.size: [250B, 2.5KB, 25KB, 250KB]

rounds: 1
slo: {p99: 400ms, errors: 1%}
