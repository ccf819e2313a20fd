package digest

import (
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"
)

// SHA512 is a digest that some makers publish, in lower-case hex. It is checked once, and the lock then has the SHA-256.
type SHA512 string

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *SHA512) UnmarshalText(text []byte) error {
	sum, err := hex.DecodeString(strings.TrimPrefix(string(text), "sha512:"))
	if err != nil || len(sum) != sha512.Size {
		return fmt.Errorf("%.40q is not a SHA-512; write its 128 hex digits", text)
	}
	*s = SHA512(hex.EncodeToString(sum))
	return nil
}

// Check returns an error unless the file at path has the digest. An empty digest passes any file.
func (s SHA512) Check(path string) error {
	if s == "" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha512.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != string(s) {
		return fmt.Errorf("its SHA-512 is %s, and not %s", got, s)
	}
	return nil
}
