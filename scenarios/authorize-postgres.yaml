name: authorize-postgres
question: What does authorisation add with roles in Postgres, cached in Redis? Needs both installed.

backends:
  - {name: validate, delay: 5ms}
  - {name: enrich, delay: 10ms}
  - {name: store, delay: 5ms}

# Each model runs without the stage and with it. For an OPA server: --set stages.authorize.opa=start, or a URL.
stages:
  - authorize:
      postgres: start # or the URLs of running ones
      redis: start
      ttl: 1s # short, so that some roles expire inside a trial
      users:
        "editor{1..100}@example.com": [Reader, Editor]
        "reader{1..2}@example.com": [Reader]
      rego: |
        package authopa

        default allow := false

        routes := [
          {"path": "/ingest", "method": "POST", "allowed_roles": ["Editor"]},
          {"path": "/reports", "method": "GET", "allowed_roles": ["Auditor", "Editor"]},
        ]

        allow if {
          some route in routes
          route.path == input.requestPath
          route.method == input.requestMethod
          some role in route.allowed_roles
          role in input.userRoles
        }

load:
  rates: [2000]
  driver: native
  duration: 1500ms
  warmup: 900ms
  targets:
    - {name: ingest, batch: true, headers: {X-Consumer-Email: "editor{1..100}@example.com"}}
    # A gateway with no policy refuses this path too, so both call their backends equally often.
    - name: denied
      url: /reports
      headers: {X-Consumer-Email: "reader{1..2}@example.com"}
      expect: 404
      refused: {by: authorize, status: 403, body: Access denied}

slo: {p99: 200ms, errors: 0.1%}
