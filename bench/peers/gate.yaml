question: How often does compare cry wolf, and how often does it catch a real regression?
backends: [{delay: 10ms}, {delay: 10ms}, {delay: 10ms}]
gateways: [eventloop]
load: {rates: [2000, 6000], driver: native, duration: 1s, warmup: 300ms}
