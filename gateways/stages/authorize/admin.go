package authorize

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/open-policy-agent/opa/v1/ast"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// fault is an error as OPA's API gives it.
type fault struct {
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Errors  ast.Errors `json:"errors,omitempty"`
}

func badPolicy(w http.ResponseWriter, err error) {
	stage.Respond(w, http.StatusBadRequest, fault{"invalid_parameter", "error(s) occurred while compiling module(s)", faultsOf(err)})
}

func noSuchPolicy(w http.ResponseWriter, id string) {
	stage.Respond(w, http.StatusNotFound, fault{Code: "resource_not_found", Message: fmt.Sprintf("storage_not_found_error: policy id %q", id)})
}

func (s *Stage) serve(routes *http.ServeMux) {
	routes.HandleFunc("GET /v1/policies", s.decider.read)
	routes.HandleFunc("GET /v1/policies/{id...}", s.decider.read)
	routes.HandleFunc("DELETE /v1/policies/{id...}", func(w http.ResponseWriter, r *http.Request) { s.decider.change(w, r.PathValue("id"), nil) })
	routes.HandleFunc("PUT /v1/policies/{id...}", func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		text, err := config.ReadTextFrom(r.Body, "the policy", largestPolicy)
		var uploaded *module
		if id == "" {
			err = errors.New("the path needs an id, as in /v1/policies/main")
		}
		if err == nil {
			uploaded, err = parse(id, string(text))
		}
		if err != nil {
			badPolicy(w, err)
			return
		}
		s.decider.change(w, id, uploaded)
	})
	routes.HandleFunc("DELETE /v1/roles/{user}", func(w http.ResponseWriter, r *http.Request) {
		if err := s.roles.cache.revoke(r.Context(), r.PathValue("user")); err != nil {
			relay(w, response{}, err)
			return
		}
		stage.Respond(w, http.StatusOK, struct{}{})
	})
}
