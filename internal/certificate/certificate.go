// Package certificate makes self-signed certificates.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// ForServer describes a short-lived certificate for a server at an address.
func ForServer(address net.IP) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "gatebench"}, NotAfter: time.Now().Add(72 * time.Hour), DNSNames: []string{"localhost"}, IPAddresses: []net.IP{address},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
}

// Write signs a certificate with a new key, saves both, and returns the certificate in PEM.
func Write(template *x509.Certificate, certificateFile, keyFile string) (certificate []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore = time.Now().Add(-24 * time.Hour) // for clocks that differ
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	return certificate, errors.Join(signErr, keyErr,
		os.WriteFile(certificateFile, certificate, 0o644),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600),
	)
}
