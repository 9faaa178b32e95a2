question: What does a mock's call cost, beside nginx answering by itself?
gateways:
  - {name: mock, command: [gatebench, mock, --listen, "${GATEWAY_LISTEN}"]}
  - {name: nginx, command: [nginx, -e, stderr, -p, "${GATEWAY_DIR}", -c, "${GATEWAY_CONFIG}"], template: return.conf}
load:
  rates: [50000]
  driver: native
  duration: 1500ms
  warmup: 500ms
  targets: targets.txt
