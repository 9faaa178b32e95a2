name: peers
question: What does ingest cost on Java, Node and nginx, beside the built-in models? Needs a JDK, Node and nginx with Lua.

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

gateways:
  - nethttp
  - fasthttp
  - eventloop
  - {name: java, workers: 400}
  - java-nio
  - node
  - nginx

load:
  rates: [2000]
  driver: native

rounds: 6
slo: {p99: 400ms, errors: 1%}
