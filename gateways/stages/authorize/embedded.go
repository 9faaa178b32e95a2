package authorize

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"

	"gatebench/gateways/stages/stage"
)

// embedded is OPA in this process.
type embedded struct {
	decision ast.Ref
	query    atomic.Pointer[rego.PreparedEvalQuery]

	changing sync.Mutex
	modules  modules
}

func openEmbedded(decision ast.Ref, given *module) (*embedded, error) {
	e, all := &embedded{decision: decision}, modules{}
	if given != nil {
		given.given, all[given.id] = true, given
	}
	return e, e.install(all)
}

func (e *embedded) install(all modules) error {
	query, err := compile(all, e.decision)
	if err == nil {
		e.modules = all
		e.query.Store(query)
	}
	return err
}

// longestDecision bounds how long a runaway policy can hold an event loop.
const longestDecision = 250 * time.Millisecond

// deadline ends an evaluation without the goroutine that a context would cost.
type deadline struct {
	checks int
	at     time.Time
}

func (*deadline) Cancel() {}

func (d *deadline) Cancelled() bool {
	const checksPerLook = 64
	if d.checks++; d.checks%checksPerLook != 0 {
		return false
	}
	if d.at.IsZero() {
		d.at = time.Now().Add(longestDecision)
	}
	return time.Now().After(d.at)
}

var rolesKey, pathKey, methodKey = ast.StringTerm("userRoles"), ast.StringTerm("requestPath"), ast.StringTerm("requestMethod")

func (e *embedded) allows(in input) (bool, error) {
	items := append(make([][2]*ast.Term, 0, 3), ast.Item(pathKey, ast.StringTerm(in.Path)), ast.Item(methodKey, ast.StringTerm(in.Method)))
	if len(in.Roles) > 0 {
		roles := make([]*ast.Term, len(in.Roles))
		for i, role := range in.Roles {
			roles[i] = ast.StringTerm(role)
		}
		items = append(items, ast.Item(rolesKey, ast.ArrayTerm(roles...)))
	}
	results, err := e.query.Load().Eval(context.Background(),
		rego.EvalParsedInput(ast.NewObject(items...)), rego.EvalExternalCancel(new(deadline)), rego.EvalMetrics(metrics.NoOp()))
	return results.Allowed(), err
}

type listedPolicy struct {
	ID  string      `json:"id"`
	Raw string      `json:"raw"`
	AST *ast.Module `json:"ast"`
}

type result[T any] struct {
	Result T `json:"result"`
}

func (e *embedded) read(w http.ResponseWriter, r *http.Request) {
	e.changing.Lock()
	defer e.changing.Unlock()
	id, listed := r.PathValue("id"), []listedPolicy{}
	for _, name := range slices.Sorted(maps.Keys(e.modules)) {
		if m := e.modules[name]; id == "" || id == name {
			listed = append(listed, listedPolicy{name, m.raw, m.Module})
		}
	}
	switch {
	case id == "":
		stage.Respond(w, http.StatusOK, result[[]listedPolicy]{listed})
	case len(listed) == 0:
		noSuchPolicy(w, id)
	default:
		stage.Respond(w, http.StatusOK, result[listedPolicy]{listed[0]})
	}
}

func (e *embedded) change(w http.ResponseWriter, id string, to *module) {
	e.changing.Lock()
	defer e.changing.Unlock()
	all := maps.Clone(e.modules)
	if to == nil && all[id] == nil {
		noSuchPolicy(w, id)
		return
	}
	if delete(all, id); to != nil {
		delete(all, all.supersededBy(to, e.decision))
		all[id] = to
	}
	if err := e.install(all); err != nil {
		badPolicy(w, err)
		return
	}
	stage.Respond(w, http.StatusOK, struct{}{})
}
