question: What do the two HTTP/2 clients cost, at the highest load that net/http's carries?
backends: [{delay: 20ms}, {delay: 20ms}, {delay: 20ms}]
gateways:
  - {name: eventloop-h2c, model: eventloop, upstream: h2c}
  - {name: nethttp-h2c, model: nethttp, upstream: h2c}
load: {rates: [8000], driver: native, duration: 1500ms}
