package fleet

import (
	"bytes"
	"compress/gzip"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// partSize keeps a payload, with its encoding, well under Temporal's limit of 2 MB.
const partSize = 1 << 20

// brief is a scenario with all its requests and credentials. It reaches each worker sealed with that worker's
// own key, so that workflow history holds nothing of it that can be read.
type brief struct {
	name   string
	packed []byte
}

type briefPart struct {
	Name   string
	Offset int
	Sealed []byte
	Last   bool
}

var kem = hpke.DHKEM(ecdh.X25519())

func newBrief(s *scenario.Scenario) (brief, error) {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	err := errors.Join(json.NewEncoder(packer).Encode(s.Portable()), packer.Close())
	// The scenario's random token keeps the name from giving away a credential that could be guessed.
	return brief{fmt.Sprintf("%x", sha256.Sum256(packed.Bytes())), packed.Bytes()}, err
}

func (b brief) sealFor(publicKey []byte) (parts []briefPart, err error) {
	key, err := kem.NewPublicKey(publicKey)
	if err != nil {
		return nil, err
	}
	sealed, err := hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(b.name), b.packed)
	for part := range slices.Chunk(sealed, partSize) {
		offset := len(parts) * partSize
		parts = append(parts, briefPart{b.name, offset, part, offset+len(part) == len(sealed)})
	}
	return parts, err
}

// unseal also gives the scenario's text.
func unseal(key hpke.PrivateKey, name string, sealed []byte) (*scenario.Scenario, []byte, error) {
	const largest = 1 << 30
	packed, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(name), sealed)
	if err != nil {
		return nil, nil, errNoBrief("the scenario was sealed for another worker of this name")
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, nil, err
	}
	s := new(scenario.Scenario)
	text, err := config.ReadFrom(unpacker, "the scenario", largest)
	return s, text, config.First(err, json.Unmarshal(text, s))
}
