question: What does one hop cost, near the highest load that the rig can send?
flow: proxy
backends: [{delay: 0}]
gateways: [eventloop, haproxy]
load: {rates: [30000], driver: native, duration: 1500ms, warmup: 500ms}
