name: peers-proxy
question: What does a one-hop proxy cost on nginx, HAProxy and Node, beside the built-in models? Needs those three.
flow: proxy

backends:
  - {name: origin, delay: 10ms}

gateways: [nethttp, fasthttp, workerpool, threads, eventloop, node, nginx, haproxy]

load:
  rates: [5000]
  driver: native
  duration: 1500ms
  warmup: 700ms

rounds: 6
slo: {p99: 100ms, errors: 1%}
