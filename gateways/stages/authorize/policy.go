package authorize

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
)

// module is a policy in either syntax.
type module struct {
	*ast.Module
	id, raw string
	// given marks the one from the settings, and older one in the syntax of Rego v0.
	given, older bool
}

type modules map[string]*module

// offline is everything that OPA can do, less what reaches the network or reads the process's environment.
var offline = sync.OnceValue(func() *ast.Capabilities {
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(capabilities.Builtins, func(b *ast.Builtin) bool {
		return b.Name == ast.HTTPSend.Name || b.Name == ast.NetLookupIPAddr.Name || b.Name == ast.OPARuntime.Name
	})
	capabilities.Features = append(capabilities.Features, ast.FeatureRegoV1Import)
	return capabilities
})

// parse reports the faults of the syntax in which the text gets furthest.
func parse(id, text string) (*module, error) {
	parsed, err := ast.ParseModuleWithOpts(id, text, ast.ParserOptions{RegoVersion: ast.RegoV1})
	if err != nil {
		var olderErr error
		if parsed, olderErr = ast.ParseModuleWithOpts(id, text, ast.ParserOptions{RegoVersion: ast.RegoV0}); olderErr != nil {
			return nil, slices.MaxFunc([]error{err, olderErr}, func(a, b error) int { return firstRow(a) - firstRow(b) })
		}
	}
	return &module{Module: parsed, id: id, raw: text, older: err != nil}, nil
}

func firstRow(err error) int {
	if faults := faultsOf(err); faults[0].Location != nil {
		return faults[0].Location.Row
	}
	return 0
}

func faultsOf(err error) ast.Errors {
	if faults, is := errors.AsType[ast.Errors](err); is && len(faults) > 0 {
		return faults
	}
	return ast.Errors{ast.NewError(ast.ParseErr, nil, "%v", err)}
}

func (m *module) defines(decision ast.Ref) bool {
	return slices.ContainsFunc(m.Rules, func(r *ast.Rule) bool {
		return decision.HasPrefix(m.Package.Path.Extend(r.Head.Ref().GroundPrefix()))
	})
}

// compile makes a query for a decision.
func compile(all modules, decision ast.Ref) (*rego.PreparedEvalQuery, error) {
	parsed := map[string]*ast.Module{}
	for id, m := range all {
		parsed[id] = m.Module
	}
	compiler := ast.NewCompiler().WithCapabilities(offline())
	if compiler.Compile(parsed); compiler.Failed() {
		return nil, compiler.Errors
	}
	query, err := rego.New(rego.Compiler(compiler), rego.Capabilities(offline()), rego.Query(decision.String())).PrepareForEval(context.Background())
	return &query, err
}

// supersededBy names the policy from the settings, if an upload defines the decision too. Under another id the two
// would add up, and whatever the old one allowed would stay allowed.
func (all modules) supersededBy(upload *module, decision ast.Ref) string {
	for id, m := range all {
		if m.given && id != upload.id && upload.defines(decision) {
			return id
		}
	}
	return ""
}
