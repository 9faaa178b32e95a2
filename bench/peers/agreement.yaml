question: Do the two drivers give the same figures?
backends: [{delay: 20ms}, {delay: 20ms}, {delay: 20ms}]
gateways: [eventloop]
load: {rates: [2000], duration: 1s, warmup: 500ms}
sweep: {load.driver: [vegeta, native]}
