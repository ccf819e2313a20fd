package sign

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Key is a private key that is ready to sign. No error of this package quotes any part of a key.
type Key struct{ entity *openpgp.Entity }

// ErrPassphrase says that a key is encrypted, and not with the passphrase that was given.
var ErrPassphrase = errors.New("the passphrase is wrong or missing")

// Generate returns a new key pair as text. The key never expires, as an expiry would strand the nodes that trust it.
// The passphrase may be empty.
func Generate(name string, passphrase []byte) (public, private []byte, err error) {
	// Version 4 with Ed25519 is what every gpg since 2.1 reads. The date allows for a node whose clock is behind.
	config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return time.Now().Add(-24 * time.Hour) }}
	entity, err := openpgp.NewEntity(name, "", "", config)
	if err != nil {
		return nil, nil, err
	}
	entity.Subkeys = nil
	if len(passphrase) > 0 {
		if err := entity.EncryptPrivateKeys(passphrase, config); err != nil {
			return nil, nil, err
		}
	}
	public, publicErr := armored(openpgp.PublicKeyType, entity.Serialize)
	private, privateErr := armored(openpgp.PrivateKeyType, func(w io.Writer) error {
		return entity.SerializePrivateWithoutSigning(w, config)
	})
	return public, private, errors.Join(publicErr, privateErr)
}

// armored returns what write produces as a block of text.
func armored(blockType string, write func(io.Writer) error) ([]byte, error) {
	var text bytes.Buffer
	w, err := armor.Encode(&text, blockType, nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(write(w), w.Close())
	return append(text.Bytes(), '\n'), err
}

// ParseKey reads one private key, as `gpg --export-secret-keys --armor` prints it.
func ParseKey(text, passphrase []byte) (Key, error) {
	const remedy = "give one private key from `imgctl keygen` or `gpg --export-secret-keys --armor`"
	ring, err := readKeys(text, openpgp.PrivateKeyType)
	if err != nil {
		return Key{}, fmt.Errorf("%w; %s", err, remedy)
	}
	if len(ring.keys) > 1 {
		return Key{}, fmt.Errorf("it has %d keys; %s", len(ring.keys), remedy)
	}
	key := Key{ring.keys[0]}
	signing, ok := key.entity.SigningKey(time.Now())
	if !ok || signing.PrivateKey == nil || signing.PrivateKey.Dummy() {
		return Key{}, fmt.Errorf("the key %s has expired, is revoked, or lacks the part that signs; use another", key.Fingerprint())
	}
	if signing.PrivateKey.Encrypted && signing.PrivateKey.Decrypt(passphrase) != nil {
		return Key{}, ErrPassphrase
	}
	return key, nil
}

// Fingerprint returns the fingerprint of the primary key.
func (k Key) Fingerprint() string { return fingerprint(k.entity) }

// Verifier returns a keyring that verifies this key's signatures, and has no bytes to give to a node.
func (k Key) Verifier() Keyring { return Keyring{keys: openpgp.EntityList{k.entity}} }

// Sign returns a binary, detached signature.
func (k Key) Sign(data []byte) ([]byte, error) {
	var signature bytes.Buffer
	err := openpgp.DetachSign(&signature, k.entity, bytes.NewReader(data), nil)
	return signature.Bytes(), err
}
