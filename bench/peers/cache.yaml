# Without the cache the gateway answers 404 itself, so the difference is the read alone.
backends: [{name: source, source: {resources: {departures: 100000}}}]
gateways: [eventloop]
stages: [cache: {resources: [departures], page_size: 1000}]
load:
  rates: [10000]
  driver: native
  targets: [{url: "/departures/{1..99999}", expect: 404, refused: {by: cache, status: 200, body: price}}]
rounds: 3
