package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
)

// TLS is a client's side of TLS. An empty one trusts the system's roots.
type TLS struct {
	CAFile     string `yaml:"ca_file"`
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
}

// checkTLSSections refuses a tls that is no mapping. Decoding takes a bare one for none, which would send passwords in the clear.
func checkTLSSections(text []byte) error {
	var file struct{ Clusters, Registries []struct{ TLS yaml.Node } }
	if err := yaml.Unmarshal(text, &file); err != nil {
		return err
	}
	for _, connection := range slices.Concat(file.Clusters, file.Registries) {
		if connection.TLS.Kind == yaml.ScalarNode {
			return fmt.Errorf("line %d: write tls: {} to trust the system's roots, or leave tls out for none", connection.TLS.Line)
		}
	}
	return nil
}

// Client loads the files. It returns nil for a nil TLS.
func (t *TLS) Client() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("tls.ca_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" || t.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// HTTP is where a service listens. An empty Addr is nowhere.
type HTTP struct {
	Addr string
	// CertFile and KeyFile turn on HTTPS.
	CertFile, KeyFile string
}

// ServerTLS loads the certificate. It returns nil when there is none.
func (h HTTP) ServerTLS() (*tls.Config, error) {
	return serverTLS(h.CertFile, h.KeyFile, "--tls-cert and --tls-key")
}

func serverTLS(certFile, keyFile, flags string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flags, err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}}, nil
}
