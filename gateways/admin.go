package gateways

import (
	"encoding/json"
	"net/http"
	"net/http/pprof"
	"runtime"
	"runtime/metrics"
	"time"

	"gatebench/gateways/model"
)

// RuntimePath is where the admin listener serves Runtime.
const RuntimePath = "/debug/runtime"

// Runtime is the Go runtime's running totals in a gateway's process.
type Runtime struct {
	Procs          int    `json:"gomaxprocs"`
	GCPercent      uint64 `json:"gogc"`
	Collections    uint64 `json:"collections"`
	Allocations    uint64 `json:"allocations"`
	AllocatedBytes uint64 `json:"allocated_bytes"`
}

// Admin serves Runtime, and Go's CPU and heap profiles.
func Admin() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /debug/pprof/profile", func(w http.ResponseWriter, r *http.Request) {
		const timeToBegin = 50 * time.Millisecond
		time.AfterFunc(timeToBegin, func() { model.ProfilesBegun.Add(1) })
		pprof.Profile(w, r)
	})
	routes.Handle("GET /debug/pprof/heap", pprof.Handler("heap"))
	routes.HandleFunc("GET "+RuntimePath, func(w http.ResponseWriter, _ *http.Request) {
		read := []metrics.Sample{
			{Name: "/gc/gogc:percent"}, {Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/allocs:bytes"},
		}
		metrics.Read(read)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(Runtime{
			runtime.GOMAXPROCS(0), read[0].Value.Uint64(), read[1].Value.Uint64(), read[2].Value.Uint64(), read[3].Value.Uint64(),
		})
	})
	return routes
}
