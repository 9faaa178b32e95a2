question: Does each unbounded model hold 5,000 requests in flight for a minute?
backends:
  - delay: {min: 200ms, max: 600ms}
  - delay: {min: 500ms, max: 1500ms}
  - delay: {min: 300ms, max: 900ms}
gateways: [nethttp, fasthttp, eventloop]
load: {users: [5000], driver: native, duration: 60s, warmup: 6s, timeout: 10s}
rounds: 1
