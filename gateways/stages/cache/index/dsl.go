package index

import "strings"

// The part of OpenSearch's query language that a Query needs.

type searchRequest struct {
	Query  clause                 `json:"query"`
	Sort   []map[string]sortField `json:"sort"`
	From   int                    `json:"from"`
	Size   int                    `json:"size"`
	After  []string               `json:"search_after,omitempty"`
	Count  bool                   `json:"track_total_hits"`
	Source bool                   `json:"_source"`
}

type sortField struct {
	Order    string `json:"order"`
	Unmapped string `json:"unmapped_type"`
}

type clause struct {
	Bool     *boolean         `json:"bool,omitempty"`
	Term     *onTerms[string] `json:"term,omitempty"`
	Wildcard *onTerms[string] `json:"wildcard,omitempty"`
	Range    *onTerms[limits] `json:"range,omitempty"`
}

type boolean struct {
	Filter []clause `json:"filter,omitempty"`
	Should []clause `json:"should,omitempty"`
}

type onTerms[T any] struct {
	Terms T `json:"terms"`
}

type limits struct {
	From  string `json:"gte"`
	Until string `json:"lt"`
}

func newSearchRequest(q Query) searchRequest {
	request := searchRequest{Query: clause{Bool: new(boolean)}, From: q.Skip, Size: q.Take, Count: true, Source: true}
	for _, c := range q.conditions {
		either := new(boolean)
		for _, s := range c.spans {
			either.Should = append(either.Should, s.clauses(c.path+"\x00")...)
		}
		request.Query.Bool.Filter = append(request.Query.Bool.Filter, clause{Bool: either})
	}
	for _, o := range q.fullOrder() {
		field := sortField{"asc", "keyword"}
		if o.descending {
			field.Order = "desc"
		}
		request.Sort = append(request.Sort, map[string]sortField{orderField(o.path): field})
	}
	return request
}

var literally = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

func (s span) clauses(path string) (clauses []clause) {
	switch {
	case s.isExact():
		return []clause{{Term: &onTerms[string]{path + s.from}}}
	case s.containing == "":
		return []clause{{Range: &onTerms[limits]{limits{path + s.from, path + s.until}}}}
	}
	for _, kind := range []string{textTerm, wordTerm, pieceTerm} {
		clauses = append(clauses, clause{Wildcard: &onTerms[string]{literally.Replace(path) + kind + "*" + literally.Replace(s.containing) + "*"}})
	}
	return clauses
}
