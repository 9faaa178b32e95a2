question: What does ingest cost with about 1,000 requests in flight?
backends: [{delay: 20ms}, {delay: 20ms}, {delay: 20ms}]
gateways:
  - eventloop
  - {name: eventloop-h2c, model: eventloop, upstream: h2c}
  - {name: eventloop-h2c-eager, model: eventloop, upstream: h2c, gather: 0}
  - fasthttp
  - {name: floor, command: [../../bin/floor]}
  - nginx
  - nginx-subrequests
load: {rates: [15000], driver: native, duration: 1500ms, warmup: 1500ms}
