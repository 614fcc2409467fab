package cluster

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"clbatch/internal/strict"
)

const (
	// Anyone who connects sees the public key, and can try guesses against it at leisure.
	minToken = 32
	maxToken = 1024

	howToMakeToken = "make one with: (umask 077; head -c 32 /dev/urandom | base64 > token)"
)

// token is the secret that a coordinator and its agents share.
type token string

func readToken(path string) (token, error) {
	if path == "" {
		return "", errors.New("a cluster needs a token: set cluster.token_file; " + howToMakeToken)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w; copy the cluster's, or %s", err, howToMakeToken)
	}
	content, err := strict.ReadFile(path, strict.MaxSize)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	switch {
	case len(text) < minToken || len(text) > maxToken:
		return "", fmt.Errorf("the token in %s must have %d to %d characters; %s", path, minToken, maxToken, howToMakeToken)
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("the token in %s must be one word of plain ASCII; %s", path, howToMakeToken)
	case info.Mode()&0o006 != 0:
		return "", fmt.Errorf("the token in %s is open to every user of this machine; fix that with chmod 600", path)
	}
	return token(text), nil
}

// key is the embedded server's. Whoever has the token can work it out, so agents need no certificate.
func (t token) key() ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("clbatch server key\x00" + t))
	return ed25519.NewKeyFromSeed(seed[:])
}

func (t token) serverTLS() (*tls.Config, error) {
	key := t.key()
	template := &x509.Certificate{NotAfter: time.Now().AddDate(100, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, err
}

var errStranger = errors.New("the server has neither the key that comes from this token nor a certificate that this machine trusts")

// clientTLS trusts the token's own key, and else the system's authorities, as an existing server needs.
func (t token) clientTLS(host string) *tls.Config {
	verify := func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if t.key().Public().(ed25519.PublicKey).Equal(leaf.PublicKey) {
			return nil
		}
		options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		if _, err := leaf.Verify(options); err != nil {
			return fmt.Errorf("%w (%w)", errStranger, err)
		}
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: verify} //nolint:gosec // verify does it
}
