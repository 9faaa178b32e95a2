question: What does the native driver cost, with every receipt checked?
# A mock stands where the gateway would, so the driver has the rig's CPU to itself.
flow: proxy
backends: [{name: mock}]
gateways:
  - {name: mock, command: [gatebench, mock, --listen, "${GATEWAY_LISTEN}"]}
load: {rates: [20000], driver: native, warmup: 500ms}
rounds: 1
