package keys

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"

	"gatebench/gateways/stages/stage"
)

type envelope[T any] struct {
	Meta    meta `json:"meta"`
	Results T    `json:"results"`
}

type meta struct {
	Version    int         `json:"version"`
	StatusCode int         `json:"status_code"`
	Pagination *pagination `json:"pagination,omitempty"`
}

// problem is an error as clients know it.
type problem struct {
	XMLName xml.Name `json:"-" xml:"error"`
	Type    string   `json:"type" xml:"type"`
	Message string   `json:"message" xml:"message"`
	Info    string   `json:"info,omitempty" xml:"info,omitempty"`
	status  int
}

func refusal(status int, kind, format string, args ...any) *problem {
	return &problem{Type: kind, Message: fmt.Sprintf(format, args...), status: status}
}

func storeUnavailable() *problem {
	return refusal(http.StatusServiceUnavailable, "StoreUnavailableError", "The key store is unavailable.")
}

func (p *problem) Error() string { return p.Message }

const xmlType = "application/xml"

// wantsXML goes by the format parameter, then Accept, then the API's own format.
func wantsXML(parameter, accept, standard string) bool {
	if parameter == "json" || parameter == "xml" {
		return parameter == "xml"
	}
	return strings.Contains(accept, xmlType) || standard == "xml"
}

func (p *problem) render(asXML bool) (contentType string, body []byte) {
	if asXML {
		text, _ := xml.Marshal(p)
		return xmlType, append([]byte(xml.Header), text...)
	}
	type results struct {
		Error *problem `json:"error"`
	}
	return stage.JSON, stage.Encode(envelope[results]{meta{Version: 1, StatusCode: p.status}, results{p}})
}
