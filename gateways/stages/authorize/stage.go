package authorize

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/message"
)

const (
	identityHeader  = "X-Consumer-Email"
	longestIdentity = 320
	badIdentity     = identityHeader + " is repeated or malformed"
)

// input is what a policy sees.
type input struct {
	Roles  []string `json:"userRoles,omitempty"`
	Path   string   `json:"requestPath"`
	Method string   `json:"requestMethod"`
}

// decider is OPA, here or on a server.
type decider interface {
	allows(input) (bool, error)
	// read and change serve /v1/policies. A nil module deletes.
	read(http.ResponseWriter, *http.Request)
	change(w http.ResponseWriter, id string, to *module)
}

// Stage lets through only the requests that the policy allows.
type Stage struct {
	stage.Setting
	roles           *directory
	decider         decider
	remoteDecisions bool
	outage          stage.Outage
}

// request is the stage's state in an exchange.
type request struct {
	input
	user                     string
	begun, hasRoles, allowed bool
	err                      error
	header                   message.Header
}

func (r *request) Reset() { *r = request{header: r.header[:0]} }

// Next implements flow.Flow.
func (s *Stage) Next(x *flow.Exchange) flow.Step {
	r := flow.State[request](x, s.Slot)
	if !r.begun {
		if objection := s.read(x, r); objection != "" {
			return refuse(x, http.StatusBadRequest, objection)
		}
		if r.hasRoles = r.user == ""; !r.hasRoles {
			r.Roles, r.hasRoles = s.roles.atHand(r.user)
		}
		if s.remoteDecisions || !r.hasRoles && s.roles.waits {
			return flow.Step{Action: flow.Job, Job: func() { s.judge(r) }}
		}
		s.judge(r)
	}
	switch {
	case r.err == nil && r.allowed:
		return s.Inner.Next(x)
	case r.err == nil:
		return refuse(x, http.StatusForbidden, "Access denied")
	case errors.Is(r.err, errInvalidData):
		return refuse(x, http.StatusInternalServerError, "Invalid data in Redis")
	}
	s.outage.Note("a request could not be decided", r.err)
	x.RetryAfter(time.Second)
	return refuse(x, http.StatusServiceUnavailable, "Authorization is unavailable")
}

func refuse(x *flow.Exchange, status int, text string) flow.Step {
	return x.Answer(status, stage.JSON, []byte(`{"message":"`+text+`"}`))
}

// read objects to a request that the policy and the backend could understand in different ways.
func (s *Stage) read(x *flow.Exchange, r *request) (objection string) {
	path, wellFormed := stage.Path(x.Request.Target)
	if r.begun, r.Path, r.Method = true, path, string(x.Request.Method); !wellFormed || ambiguous(path) {
		return "The path is not in normal form"
	}
	claims := 0
	for name, value := range x.Request.Header.All() {
		if isIdentity(name) {
			claims, r.user = claims+1, string(value)
		} else if passesForIdentity(name) {
			return badIdentity
		}
	}
	switch {
	case claims > 0 && !s.Trusted.Contain(x.Client.Peer()):
		r.user, r.header = "", x.Request.Header.Without(r.header, isIdentity) // or the backend might believe it
		x.Request.Header = r.header
	case claims > 1 || len(r.user) > longestIdentity || !utf8.ValidString(r.user):
		return badIdentity
	}
	return ""
}

func isIdentity(name []byte) bool { return message.NameIs(name, identityHeader) }

// passesForIdentity finds the names that CGI, and frameworks that follow it, would take for the identity's.
func passesForIdentity(name []byte) bool {
	return len(name) == len(identityHeader) && isIdentity(bytes.ReplaceAll(name, []byte("_"), []byte("-")))
}

func ambiguous(path string) bool {
	return stage.Climbs(path) || strings.Contains(path, "//") || strings.ContainsAny(path, "\\#\x00") || !utf8.ValidString(path)
}

func (s *Stage) judge(r *request) {
	if !r.hasRoles {
		r.Roles, r.err = s.roles.find(r.user)
	}
	if r.err == nil {
		r.allowed, r.err = s.decider.allows(r.input)
	}
}

// Close implements stage.Stage.
func (s *Stage) Close() error {
	s.roles.store.Close()
	return s.roles.cache.Close()
}
