package egress

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"gatebench/internal/certificate"
	"gatebench/internal/config"
)

// authority gives the CA that signs hosts' certificates, and its file.
func (f File) authority(dir string) (_ *tls.Certificate, path string, err error) {
	const largest = 1 << 20
	path, keyPath := config.Path(dir, f.CACert), config.Path(dir, f.CAKey)
	if (f.CACert == "") != (f.CAKey == "") {
		return nil, "", config.Errorf("cacert", "goes together with cakey: give both, or neither for a generated CA")
	} else if f.CACert == "" {
		if path, keyPath, err = ownAuthority(); err != nil {
			return nil, "", fmt.Errorf("cannot keep a CA for this installation (or give cacert and cakey): %w", err)
		}
	}
	public, publicErr := config.ReadText(path, largest)
	private, privateErr := config.ReadText(keyPath, largest)
	pair, err := tls.X509KeyPair(public, private)
	if err == nil && time.Now().After(pair.Leaf.NotAfter) {
		err = fmt.Errorf("%s expired on %s", path, pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return &pair, path, config.First(config.At("cacert", publicErr), config.At("cakey", privateErr), config.At("cacert", err))
}

// ownAuthority makes this user's CA the first time.
func ownAuthority() (path, keyPath string, err error) {
	home, err := os.UserConfigDir()
	if err != nil {
		return "", "", err
	}
	dir := filepath.Join(home, "gatebench", "egress")
	path, keyPath = filepath.Join(dir, "ca.pem"), filepath.Join(dir, "ca-key.pem")
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return path, keyPath, err
	}
	// The pair appears in one step, so that two proxies that start together end up with the same one.
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", "", err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".egress-")
	if err != nil {
		return "", "", err
	}
	defer os.RemoveAll(draft)
	_, err = certificate.Write(&x509.Certificate{
		Subject: pkix.Name{CommonName: "gatebench egress CA"}, NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}, filepath.Join(draft, filepath.Base(path)), filepath.Join(draft, filepath.Base(keyPath)))
	if err == nil {
		if err = os.Rename(draft, dir); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return path, keyPath, err
}

// certificates saves signing one for every tunnel.
type certificates struct {
	*expirable.LRU[string, *tls.Certificate]
}

func newCertificates() certificates {
	const hosts, life = 1000, 24 * time.Hour
	return certificates{expirable.NewLRU[string, *tls.Certificate](hosts, nil, life)}
}

// Fetch implements goproxy.CertStorage.
func (c certificates) Fetch(host string, sign func() (*tls.Certificate, error)) (*tls.Certificate, error) {
	if known, found := c.Get(host); found {
		return known, nil
	}
	signed, err := sign()
	if err == nil {
		c.Add(host, signed)
	}
	return signed, err
}
