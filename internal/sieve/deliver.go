package sieve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Subscriber is a receiver of events.
type Subscriber struct {
	URL string `yaml:"url"`
	Key string `yaml:"application_key,omitempty"`
}

// Deliver posts signed events once. Its errors do not repeat the URL, which may hold a secret.
func (s Subscriber) Deliver(ctx context.Context, client *http.Client, events []Event) error {
	body, _ := json.Marshal(events)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(SignatureHeader, Sign(body, s.Key))
	response, err := client.Do(request)
	if failed, is := errors.AsType[*url.Error](err); is {
		return failed.Err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<10)
	if proof := response.Header.Get(ProofHeader); proof != "" && proof != Proof(s.Key) {
		return errors.New("the subscriber has another application key")
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the subscriber answered %d", response.StatusCode)
	}
	return nil
}
