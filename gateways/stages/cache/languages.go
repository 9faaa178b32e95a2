package cache

import (
	"slices"

	"golang.org/x/text/language"

	"gatebench/internal/sieve"
)

// canonical is "" for what is not a language.
func canonical(name string) string {
	tag, err := language.Parse(name)
	if err != nil || len(name) > len("zh-Hans-CN") {
		return ""
	}
	return tag.String()
}

func (m *mirror) knownLanguages() []string {
	m.state.RLock()
	defer m.state.RUnlock()
	return m.languages
}

// languageFor picks the most wanted language that is held.
func (m *mirror) languageFor(accepted []byte) string {
	const longest = 256
	if known := m.knownLanguages(); len(known) > 1 && len(accepted) <= longest {
		tags, _, _ := language.ParseAcceptLanguage(string(accepted))
		for _, tag := range tags {
			base, _ := tag.Base()
			for _, name := range []string{tag.String(), base.String()} {
				if slices.Contains(known, name) {
					return name
				}
			}
		}
	}
	return sieve.English
}

// adopt reports whether a language is held, and begins to hold it if the settings leave that open.
func (m *mirror) adopt(name string) (held bool, err error) {
	const maxLanguages = 32
	if known := m.knownLanguages(); slices.Contains(known, name) || m.settings.Languages != nil || name == "" || len(known) >= maxLanguages {
		return slices.Contains(known, name), nil
	}
	if err := m.journal.remember(languagesSet, name); err != nil {
		return false, err
	}
	m.state.Lock()
	defer m.state.Unlock()
	if !slices.Contains(m.languages, name) {
		m.languages = append(slices.Clip(m.languages), name)
	}
	signal(m.wanted)
	return true, nil
}
