name: outage
question: When a source is down for longer than a TTL, which cache keeps answering, and how stale is it?
flow: proxy

backends:
  - name: source
    delay: 10ms
    source: {resources: {departures: 500}, changes: 20, drop_webhooks: 10%}

gateways:
  - {name: no-cache, model: eventloop}
  - name: ttl
    model: eventloop
    stages: [cache: {mode: ttl, ttl: 2s, resources: [departures]}]
  - name: persistent
    model: eventloop
    stages: [cache: {resources: [departures], sweep: 3s}]

load:
  rates: [1000]
  driver: native
  warmup: 2s
  duration: 18s
  targets: [url: "/departures/{1..500}"]

events:
  - {at: 4s, for: 6s, set: {backends.source.faults: {error: 100%}}}

rounds: 1
slo: {p99: 100ms, errors: 0%}
