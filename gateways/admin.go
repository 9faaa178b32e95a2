package gateways

import (
	"crypto/subtle"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"gatebench/gateways/model"
	"gatebench/gateways/stages"
	"gatebench/gateways/stages/stage"
)

// Routes of every admin listener.
const (
	RuntimePath = "/debug/runtime"
	// ReadyPath answers 200 once every stage can answer in full, and 503 until then.
	ReadyPath = "/ready"
)

// Runtime is the running totals of a gateway's process.
type Runtime struct {
	Procs          int             `json:"gomaxprocs"`
	GCPercent      uint64          `json:"gogc"`
	Collections    uint64          `json:"collections"`
	Allocations    uint64          `json:"allocations"`
	AllocatedBytes uint64          `json:"allocated_bytes"`
	Stages         []stages.Counts `json:"stages,omitempty"`
}

// Add sums the totals of two gateways with the same stages.
func (r *Runtime) Add(other Runtime) { r.combine(other, func(a, b uint64) uint64 { return a + b }) }

// Subtract leaves the change since an earlier reading.
func (r *Runtime) Subtract(earlier Runtime) {
	r.combine(earlier, func(a, b uint64) uint64 { return a - b })
}

func (r *Runtime) combine(o Runtime, by func(a, b uint64) uint64) {
	r.Collections, r.Allocations, r.AllocatedBytes = by(r.Collections, o.Collections), by(r.Allocations, o.Allocations), by(r.AllocatedBytes, o.AllocatedBytes)
	for i, theirs := range o.Stages {
		own := &r.Stages[i]
		own.Hits, own.Misses, own.RoundTrips = by(own.Hits, theirs.Hits), by(own.Misses, theirs.Misses), by(own.RoundTrips, theirs.RoundTrips)
	}
}

func (g *Gateway) addRoutes() {
	g.admin.HandleFunc("GET /debug/pprof/profile", func(w http.ResponseWriter, r *http.Request) {
		const timeToBegin = 50 * time.Millisecond
		time.AfterFunc(timeToBegin, func() { model.ProfilesBegun.Add(1) })
		pprof.Profile(w, r)
	})
	g.admin.Handle("GET /debug/pprof/heap", pprof.Handler("heap"))
	g.admin.HandleFunc("GET "+RuntimePath, func(w http.ResponseWriter, _ *http.Request) {
		read := []metrics.Sample{
			{Name: "/gc/gogc:percent"}, {Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/allocs:bytes"},
		}
		metrics.Read(read)
		stage.Respond(w, http.StatusOK, Runtime{
			runtime.GOMAXPROCS(0), read[0].Value.Uint64(), read[1].Value.Uint64(), read[2].Value.Uint64(), read[3].Value.Uint64(), g.chain.Counts(),
		})
	})
	g.public.HandleFunc("GET "+ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if g.chain.Loading() {
			http.Error(w, "loading", http.StatusServiceUnavailable)
		}
	})
}

// Admin serves the stages' own routes, Runtime, and Go's CPU and heap profiles. Without a token it is only fit for loopback.
func (g *Gateway) Admin(token string) http.Handler {
	browsers := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch _, public := g.public.Handler(r); {
		case public != "":
			g.public.ServeHTTP(w, r)
		case token == "" && (!namesLoopback(r.Host) || browsers.Check(r) != nil):
			// Any web page can make a browser call loopback, under that page's own host name or from its origin.
			http.Error(w, "with no admin token, only requests for localhost that come from no other site are served", http.StatusForbidden)
		case token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(offered), []byte(token)) != 1):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the admin token, as Authorization: Bearer TOKEN", http.StatusUnauthorized)
		default:
			g.admin.ServeHTTP(w, r)
		}
	})
}

func namesLoopback(authority string) bool {
	host := (&url.URL{Host: authority}).Hostname()
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
