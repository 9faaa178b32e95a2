name: throttle
question: Does a throttle keep inside an upstream's leaky bucket, and what does the waiting cost?
flow: proxy

# Shopify's limit is a bucket of 40 that drains 2 a second. Here all time runs ten times as fast.
backends:
  - {name: shop, delay: 5ms, limit: {bucket: 40, rate: 2, per: 100ms}}

gateways:
  - name: at-drain
    model: eventloop
    stages: &atDrain
      - throttle:
          zones:
            - {host: "*", path: /health, control: ban}
            - {host: "*", control: rps, rate: 2, per: 100ms}
  # It has fewer threads than there are callers, as a real pool has once enough calls wait.
  - {name: at-drain-threads, model: threads, workers: 16, stages: *atDrain}
  - name: too-fast
    model: eventloop
    stages:
      - throttle:
          zones:
            - {host: "*", path: /health, control: ban}
            - {host: "*", control: rps, rate: 3, per: 100ms}
  - name: with-burst
    model: eventloop
    stages:
      - throttle:
          zones:
            - {host: "*", path: /health, control: ban}
            - {host: "*", control: rps, rate: 2, per: 100ms, burst: 38}

load:
  users: [32]
  driver: native
  warmup: 2s
  duration: 6s
  timeout: 10s
  targets:
    - {name: throttled, url: /orders}
    # This needs no turn, so it shows what the waiting calls do to everything else.
    - {name: cheap, url: /health, expect: 403}

rounds: 1
