package site

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"

	"github.com/imgctl/imgctl/internal/base/fault"
	"github.com/imgctl/imgctl/internal/base/yamlfile"
)

// readCertificates returns each certificate in a file as PEM, whatever text and line ends were around it.
func readCertificates(dir, name string) (certificates []string, _ error) {
	_, rest, err := yamlfile.Read(dir, name)
	if err != nil {
		return nil, fault.Input.Errorf("%w; correct the path", err)
	}
	begun := bytes.Count(rest, []byte("-----BEGIN "))
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			break
		}
		if block.Type != "CERTIFICATE" {
			return nil, fault.Input.Errorf("%s has a %.40s, and all of it would be published; leave only certificates in it", name,
				block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fault.Input.Errorf("%s has a certificate that Ignition would refuse (%w); export it again", name, err)
		}
		certificates = append(certificates, string(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})))
	}
	switch {
	case begun == 0:
		return nil, fault.Input.Errorf("%s has no certificate as PEM; if it is DER, convert it with `openssl x509 -inform der`", name)
	case begun != len(certificates):
		return nil, fault.Input.Errorf("%s has a certificate that is cut off, indented or damaged; export it again", name)
	}
	return certificates, nil
}
