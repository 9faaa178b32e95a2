name: quotas-redis
question: What do API keys and quotas add when they are kept in Redis? Needs redis-server.

backends:
  - {name: validate, delay: 5ms}
  - {name: enrich, delay: 10ms}
  - {name: store, delay: 5ms}

# Each model runs without the stage and with it.
stages:
  - keys:
      redis: start # or the URL of a running one
      apis:
        demo: {qps: 1000, qpm: 60000, qpd: 10000000}
      keys:
        "caller-{1..1000}": {forApis: [demo]}
        "spent-{1..20}": {forApis: [demo], qpd: 0}

load:
  rates: [2000]
  driver: native
  duration: 1500ms
  warmup: 900ms
  headers: {Host: demo.api.test}
  targets:
    - {name: ingest, batch: true, url: "/ingest?api_key=caller-{1..1000}"}
    # A gateway with no keys refuses this path too, so both call their backends equally often.
    - name: over quota
      url: "/other?api_key=spent-{1..20}"
      expect: 404
      refused: {by: keys, status: 429, body: QpdExceededError}

slo: {p99: 200ms, errors: 0.1%}
