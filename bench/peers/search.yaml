backends: [{name: source, source: {resources: {departures: 100000}}}]
gateways: [{name: cache, model: eventloop, stages: [cache: {resources: [departures], page_size: 1000}]}]
load:
  users: [1]
  driver: native
  duration: 4s
  timeout: 30s
  targets:
    - {name: one by sku, url: "/departures?sku=T0054321"}
    - {name: two fields, url: "/departures?geography.primary_country.name=peru&availability.status=available"}
    - {name: range and sort, url: "/departures?price__gte=1000&price__lt=2000&order_by__desc=start_date"}
    - {name: substring, url: "/departures?sku__like=54321"}
    - {name: no filter, url: "/departures?page=50"}
rounds: 1
