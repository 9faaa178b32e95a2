name: paper
question: Does a Node event loop beat blocking Java threads on ingest, on one node and on two? Needs a JDK and Node.

backends:
  - {name: validate, delay: 20ms}
  - {name: enrich, delay: 50ms}
  - {name: store, delay: 30ms}

# 200 threads, the usual default, carry 200 / 0.1 s = 2,000 requests a second on each node.
gateways:
  - java
  - node
  - threads
  - eventloop
  - {name: java-2-nodes, model: java, replicas: 2}
  - {name: node-2-nodes, model: node, replicas: 2}

load:
  rates: [1000]
  curve: [3000]
  driver: native

rounds: 6
slo: {p99: 400ms, errors: 1%}
