package load

import (
	"context"
	"io"
	"net/http"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"gatebench/internal/message"
)

// Prober sends a trial's first request by itself, to learn whether a gateway is ready.
type Prober struct {
	plan   *plan
	client *http.Client
}

// NewProber makes a prober for the first endpoint of spec.
func NewProber(spec Spec) (*Prober, error) {
	spec.Requests, spec.Connections, spec.RequestsPerConnection = spec.Requests[:1], 0, 0
	p, err := newPlan(spec)
	if err != nil {
		return nil, err
	}
	client, err := newHTTPClient(p)
	return &Prober{p, client}, err
}

// Probe returns the request's class and, unless that is OK, its cause.
func (p *Prober) Probe(ctx context.Context) (Class, string) {
	defer p.client.CloseIdleConnections()
	o := outcome{shot: p.plan.aim(0, 0)}
	began, result := time.Now(), vegeta.Result{}
	if err := p.send(ctx, p.plan.vegetaTarget(o.shot), &result); err != nil {
		result = vegeta.Result{Error: err.Error(), Latency: time.Since(began)}
	}
	o.judgeResult(&result, p.plan.Timeout)
	return o.class, o.cause
}

func (p *Prober) send(ctx context.Context, target vegeta.Target, result *vegeta.Result) error {
	request, err := target.Request()
	if err != nil {
		return err
	}
	response, err := p.client.Do(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	result.Code, result.Headers = uint16(response.StatusCode), response.Header
	result.Body, err = io.ReadAll(io.LimitReader(response.Body, int64(message.DefaultLimits.Body)))
	return err
}
