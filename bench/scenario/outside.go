package scenario

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"gatebench/gateways/external"
	"gatebench/internal/config"
	"gatebench/internal/programs"
)

func (g *Gateway) resolveContestant() error {
	contestant, found := external.Find(g.Model)
	if !found {
		return fmt.Errorf("%w; or give it a command or a url", config.Unknown("model", g.Model, ModelNames()))
	}
	if err := g.ResolveContract(); err != nil {
		return err
	}
	switch _, serves := contestant.Templates[g.Flow]; {
	case !serves:
		return config.Errorf("flow", "%s does not serve the %s flow", g.Model, g.Flow)
	case *g.Work > 0 && !contestant.DoesWork:
		return config.Errorf("work", "%s cannot do it", g.Model)
	case g.Workers != nil && contestant.Workers == 0:
		return config.Errorf("workers", "%s has no pool", g.Model)
	case g.Workers == nil && contestant.Workers > 0:
		g.Workers = &contestant.Workers
	}
	if g.Warmup == nil && contestant.Warmup > 0 {
		g.Warmup = new(config.Duration(contestant.Warmup))
	}
	g.TemplateText = contestant.Template(g.Flow)
	if g.remote {
		return nil
	}
	return contestant.Check(g.Flow)
}

const maxTemplate = 1 << 20

func (g *Gateway) resolveCommand(dir string, secrets *Secrets) error {
	if len(g.Command) == 0 {
		return config.Errorf("command", "is empty")
	}
	if !g.remote {
		g.Dir = config.Path(dir, g.Dir)
		if info, err := os.Stat(g.Dir); err != nil || !info.IsDir() {
			return config.Errorf("dir", "%s is not a folder", g.Dir)
		}
	}
	if g.Template != "" {
		g.Template = config.Path(dir, g.Template)
		text, err := config.ReadText(g.Template, maxTemplate)
		if err != nil {
			return config.At("template", err)
		}
		g.TemplateText = string(text)
	}
	for i, word := range g.Command {
		// Other variables may be meant for a shell that the command names.
		if err := secrets.note(flagBefore(g.Command, i), word); strings.Contains(word, redacted) {
			return config.At("command", err)
		}
	}
	if _, err := g.Program(); !g.remote {
		return config.At("command", err)
	}
	return nil
}

// flagBefore is the flag that a command's ith word may be the value of.
func flagBefore(command []string, i int) string {
	if i > 0 && strings.HasPrefix(command[i-1], "-") && !strings.Contains(command[i-1], "=") && !strings.HasPrefix(command[i], "-") {
		return command[i-1]
	}
	return ""
}

// Program is the path of a command gateway's program.
func (g Gateway) Program() (string, error) {
	program := config.Expand(g.Command[0])
	if program == "gatebench" {
		return os.Executable()
	}
	if strings.ContainsRune(program, '/') {
		program = config.Path(g.Dir, program)
	}
	return programs.Find(program)
}

func (g *Gateway) resolveURL(dir string, secrets *Secrets) error {
	if err := secrets.noteURL(g.URL); err != nil {
		return config.At("url", err)
	}
	if _, _, err := config.ParseURL(config.Expand(g.URL)); err != nil {
		return config.At("url", err)
	}
	if g.CA == "" {
		return nil
	}
	g.CA = config.Path(dir, g.CA)
	var err error
	if g.Authorities, err = config.ReadText(g.CA, maxTemplate); err == nil && !x509.NewCertPool().AppendCertsFromPEM(g.Authorities) {
		err = fmt.Errorf("%s holds no PEM certificate", g.CA)
	}
	return config.At("ca", err)
}
